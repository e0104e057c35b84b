"""Stands between the DQN and a user's subclass of it, so that a mistake there gets one line that says where it is."""

import contextlib
import inspect
import math
import re
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from dqn_games.games.game import State
from dqn_games.learners import attributes
from dqn_games.learners.dqn import DQN, Batch, QNetwork
from dqn_games.learners.transitions import Transitions
from dqn_games.networks.backends import Tensor, tf
from dqn_games.networks.contract import NotFiniteError
from dqn_games.own.calls import place_of, place_of_def, seeded
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, notice

_PARTS = "settings game network replay pending progress"
_PRIVATE_PARTS = (
    "_rng _step _moves_since_update _game_reward _openings _held_moves _epsilon_wait _end_penalty "
    "_explored _returns _batch _importance _legal _fit _step_down _results"
)
_STEPS_BETWEEN_CHECKS = 0.25  # as a share of the steps so far, so that a long run makes only about fifty checks
_ONCE = (
    "it builds a graph, in which each Python number, random or not, keeps its first value. "
    "Only tensors and DQN's self.epsilon may change there"
)
_PLAYED_Q = "Q of the played actions is tf.gather(q, batch.action, batch_dims=1)"

# Each piece of advice follows the error whose text matches its pattern. The first match counts. TensorFlow's errors
# differ only in their text. If a new version words one otherwise, the user loses the advice and still sees the error.
_ADVICE = {
    r"'Batch' object has no attribute '(done|terminal|terminated|over)": "batch.discount is 0 where the game is over",
    r"'Batch' object has no attribute": f"a batch has {', '.join(Batch._fields)}",
    r"truth value of an array": "its arguments hold many games at once, so use np.where in place of `if`",
    r"Only integers, slices": f"a tensor cannot be indexed by a tensor of indices; {_PLAYED_Q}",
    r"Expected (bool|int|float)|does not match type": "tf does not mix types of number, so use tf.cast(x, tf.float32)",
}


def members_of(subclass: type) -> dict[str, Any]:
    """What the user's class defines, together with those of its base classes that are the user's too."""
    found: dict[str, Any] = {}
    for base in reversed(subclass.__mro__):
        if base not in (*DQN.__mro__, Checked) and base.__module__ != "abc":
            found |= vars(base)
    return {name: value for name, value in found.items() if not name.startswith("__") or name.endswith("init__")}


def containers_of(subclass: type) -> dict[str, Any]:
    """Return the lists, dicts, sets and arrays that the user's class holds, and that a run can save."""
    containers = {name: value for name, value in members_of(subclass).items() if attributes.is_container(value)}
    return {name: value for name, value in containers.items() if attributes.stored(value) is not None}


def fault(subclass: type, method: str, text: str, error: BaseException | None = None) -> InputError:
    """Return the error for a mistake in a method. It names the user's last line that ran, or else the `def`."""
    place = (error and place_of(error)) or place_of_def(getattr(subclass, method, None))  # type: ignore[arg-type]
    where = f"{subclass.__name__}.{method}"
    return InputError(f"{place}, in {where}: {text}" if place else f"{where}: {text}")


class Checked(DQN):
    """A class is made from this one and the user's, in that order. So `super()` here calls the user's method."""

    _users_class: type[DQN]
    _replaced: frozenset[str]  # the methods that the user's class has
    _own_settings: dict[str, float]
    _after_init: dict[str, Any]  # the attributes as the user's __init__ left them
    _first_names: frozenset[str] = frozenset()  # of the user's attributes before the first move
    _unsavable: dict[str, bytes | None]  # a digest of each of those that a run cannot save
    _first_graph: dict[str, list[Any]]
    _running_method = ""  # the user's method that is running now
    _next_check: float = 0  # the step at which `verify` is called again

    def __init__(self) -> None:
        """The user's __init__ waits for `setup`, which brings the seed for any random numbers that it draws."""

    def setup(self, settings: Any, game: Any, network: Any, replay: Any, pending: Any, rng: Rng) -> None:
        vars(self).update(containers_of(type(self)))  # so `vars` holds all that the user's methods may change
        parameters = inspect.signature(self._users_class.__init__).parameters  # a dataclass has one for each field
        given = self._own_settings if settings.strict else {}
        arguments = {name: value for name, value in given.items() if name in parameters}
        with seeded(zlib.crc32(repr(rng.bit_generator.state).encode())), self._blaming("__init__"):
            super().__init__(**arguments)
        self._after_init = dict(vars(self))
        super().setup(settings, game, network, replay, pending, rng)
        self._first_graph = self._traced()
        mine = self._users_attributes()
        self._first_names = frozenset(mine)
        self._unsavable = {name: attributes.digest(mine[name]) for name in mine.keys() - self._saved().keys()}

    def __setattr__(self, name: str, value: Any) -> None:
        if self._running_method and name in TAKEN:
            raise InputError(f"it sets self.{name}, which DQN uses itself; choose another name")
        super().__setattr__(name, value)

    @property
    def epsilon(self) -> Any:
        """A subclass may set its own. Inside `target` and `loss` it is a tensor, which follows ε as that falls."""
        if "epsilon" in vars(self):
            return float(vars(self)["epsilon"])
        in_the_graph = self._running_method in ("target", "loss") and "epsilon" not in self._replaced
        if in_the_graph and self.settings.strict:
            present = tf.numpy_function(lambda: np.float32(self.epsilon), [], tf.float32)
            return tf.ensure_shape(present, [])
        return float(super().epsilon)

    @epsilon.setter
    def epsilon(self, value: float) -> None:
        vars(self)["epsilon"] = value

    def act(self, state: State) -> Array:
        if self._step >= self._next_check:
            self._next_check = (1 + _STEPS_BETWEEN_CHECKS) * max(self._step, 100)
            try:
                self.verify()
            except InputError as error:
                if self.settings.strict:
                    raise
                notice(f"{error}. This run began that way, so it goes on.")
                self._next_check = math.inf
        return super().act(state)

    def verify(self) -> None:
        """Refuse a learner whose graph is out of date, or that keeps something which a resumed run would lack."""
        saved = self._saved()
        for name, value in self._users_attributes().items():
            if name not in saved and attributes.digest(value) != self._unsavable.get(name):
                raise InputError(
                    f"{type(self).__name__}: self.{name} changes, and a run cannot save this {type(value).__name__}, "
                    f"so it could not resume. {attributes.SAVABLE}. For random numbers, use the method's `rng`"
                )
        for method, operations in self._traced().items():
            if operations != self._first_graph[method]:
                raise self._fault(method, f"it uses a Python number that changes during the run, but {_ONCE}")

    def explore(self, q: Array, legal: Array, step: int, rng: Rng) -> Array:
        if not np.isfinite(q).all():
            raise NotFiniteError
        with self._calling("explore"):
            returned = super().explore(q.copy(), legal.copy(), step, rng)
            actions = np.asarray(returned)
        self._check_returned("explore", returned)
        self._check_indices("explore", actions, len(q), q.shape[1], "action")
        illegal = ~legal[np.arange(len(q)), actions]
        if illegal.any():
            allowed = np.flatnonzero(legal[illegal][0])[:20].tolist()
            raise self._fault(
                "explore", f"it chose the illegal action {actions[illegal][0]}; the legal ones are {allowed}"
            )
        return actions

    def sample(self, size: int, count: int, rng: Rng) -> Array:
        with self._calling("sample"):
            returned = super().sample(size, count, rng)
            places = np.asarray(returned)
        self._check_returned("sample", returned)
        self._check_indices("sample", places, count, size, "place")
        return places.astype(np.int64)

    def reward(self, before: State, actions: Array, after: State) -> Array:
        if "reward" not in self._replaced:
            return super().reward(before, actions, after)
        everything = np.arange(len(before))  # the user gets copies, so that the game's score cannot be changed
        with self._calling("reward"):
            returned = super().reward(before[everything], actions.copy(), after[everything])
        self._check_returned("reward", returned)
        with self._blaming("reward"):
            rewards = np.asarray(returned, after.rewards.dtype if after.rewards.dtype.kind == "f" else np.float32)
        self._check_shape("reward", rewards.shape, after.rewards.shape, "a reward for each game and player")
        if not np.isfinite(rewards).all():
            raise self._fault("reward", "it gave NaN or infinity")
        one_network_for_two = self.settings.both_seats and self.game.players == 2
        if one_network_for_two and not np.allclose(rewards[:, 0], -rewards[:, 1], atol=1e-6):
            raise self._fault(
                "reward",
                "one network plays both seats, so their rewards must add up to zero; "
                "or give each seat its own with --set learner.both_seats=false",
            )
        return rewards

    def target(self, batch: Batch, online: QNetwork, frozen: QNetwork) -> Tensor:
        if "target" not in self._replaced:
            return super().target(batch, online, frozen)
        with self._building("target"):
            y = super().target(Batch(*map(self._sized, batch)), online, frozen)
        return self._checked_tensor("target", y)

    def loss(self, batch: Batch, q: Tensor, y: Tensor) -> Tensor:
        if "loss" not in self._replaced:
            return super().loss(batch, q, y)
        with self._building("loss"):
            q = tf.debugging.check_numerics(self._sized(q), "")  # this checks the gradient too
            each_loss = super().loss(Batch(*map(self._sized, batch)), q, self._sized(y))
        each_loss = self._checked_tensor("loss", each_loss)
        if tf.gradients(each_loss, q)[0] is None:
            raise self._fault("loss", "its result has no gradient with respect to q, so nothing could be learned")
        return each_loss

    def update(self, transitions: Transitions, learning_rate: float) -> tuple[float, float, Array]:
        """TensorFlow names the operation that failed, and that name says which method made it."""
        try:
            return super().update(transitions, learning_rate)
        except tf.errors.InvalidArgumentError as error:
            if not (found := re.search(r"own_(target|loss)", error.message)):
                raise
            text = error.message.splitlines()[0][:300]
            if "Tensor had" in error.message:
                text = "its gradient is NaN or infinite" if "gradient" in text else "it gave NaN or infinity"
                text += "; if that happens only after many updates, learner.learning_rate may be too high"
            raise self._fault(found[1], text) from None

    def get_state(self) -> NestedDict:
        """Attributes that the user's methods keep, such as counts of visits, are saved too."""
        state = super().get_state()
        if saved := self._saved():
            state["own"] = saved
        return state

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._next_check = 0
        saved = state.get("own", {})  # a learner with no attributes stores none
        for name in self._users_attributes().keys() - saved.keys() - self._first_names:
            del vars(self)[name]
        for name, form in saved.items():
            vars(self)[name] = attributes.restored(form, vars(self).get(name))

    def _users_attributes(self) -> dict[str, Any]:
        """Tensors, and DQN's own parts under another name, are not the user's data."""
        parts = [id(value) for name, value in vars(self).items() if name in TAKEN and not np.isscalar(value)]
        mine = {name: value for name, value in vars(self).items() if name not in TAKEN and id(value) not in parts}
        return {name: value for name, value in sorted(mine.items()) if not tf.is_tensor(value)}

    def _saved(self) -> NestedDict:
        forms = {name: attributes.stored(value) for name, value in self._users_attributes().items()}
        return {name: form for name, form in forms.items() if form is not None}

    def _traced(self) -> dict[str, list[Any]]:
        """Build the user's `target` and `loss` again, aside. Return each one's operations and constants."""
        methods = [method for method in ("target", "loss") if method in self._replaced]
        if not methods:
            return {}
        graphs: dict[str, list[Any]] = {}

        def any_network(states: Tensor) -> Tensor:
            return tf.zeros([tf.shape(states)[0], self.game.actions])

        def build() -> None:
            graph = tf.compat.v1.get_default_graph()
            for method in methods:
                known = len(graph.get_operations())
                sized = Batch(*map(self._sized, self._batch))
                with self._blaming(method):
                    if method == "target":
                        super(Checked, self).target(sized, any_network, any_network)
                    else:
                        super(Checked, self).loss(sized, self._sized(self.network.q), sized.reward)
                steps = graph.get_operations()[known:]
                graphs[method] = [step.get_attr("value") if step.type == "Const" else step.type for step in steps]

        with self.network.graph.as_default():
            tf.function(build, autograph=False).get_concrete_function()
        return graphs

    @contextlib.contextmanager
    def _calling(self, method: str) -> Iterator[None]:
        """While a user's method runs, `random` and `np.random` follow from the run's seed and its progress."""
        if method not in self._replaced:
            yield
            return
        moment = (method, self._step, self.progress.updates, self._rng.bit_generator.state)
        with seeded(zlib.crc32(repr(moment).encode())), self._blaming(method):
            yield

    @contextlib.contextmanager
    def _blaming(self, method: str) -> Iterator[None]:
        vars(self)["_running_method"] = method
        try:
            yield
        except (Exception, SystemExit) as error:
            if method not in self._replaced:
                raise
            raise self._fault(method, self._explained(method, error), error) from None
        finally:
            vars(self)["_running_method"] = ""

    def _explained(self, method: str, error: BaseException) -> str:
        """An exception in one line, with the way to mend it if it is a common one."""
        message = " ".join(str(error).split())
        if isinstance(error, InputError):
            return message
        text = f"{message[:300]} ({type(error).__name__})"
        if method in ("target", "loss") and re.search("symbolic|numpy", message, re.IGNORECASE):
            return (
                "its arguments are tensors, so use tf functions in place of NumPy's (tf.reduce_max for np.max), "
                f"and tf.where in place of `if` ({type(error).__name__})"
            )
        if clash := re.search(r"Dimensions must be equal.* input shapes: (\[[\d,?]*\]), (\[[\d,?]*\])\.", message):
            advice = _PLAYED_Q if method == "loss" else "x[:, None] turns [B] into [B, 1], which fits [B, A]"
            return f"the shapes {clash[1]} and {clash[2]} do not fit together; {advice}"
        missing = error.name if isinstance(error, AttributeError) and error.obj is self else None
        if hasattr(self, "settings") and missing in type(self.settings).model_fields:  # __init__ has no settings yet
            return f"{text}; that setting is self.settings.{missing}"
        for pattern, advice in _ADVICE.items():
            if re.search(pattern, message):
                return f"{text}; {advice}"
        return text

    @contextlib.contextmanager
    def _building(self, method: str) -> Iterator[None]:
        graph = self.network.graph
        known = len(graph.get_operations())
        with self._blaming(method), graph.name_scope(f"own_{method}"):
            yield
        for operation in graph.get_operations()[known:]:
            if re.match("Random|Rng|Multinomial|TruncatedNormal", operation.type):
                raise self._fault(method, "it uses tf.random, whose numbers a run could not repeat or resume")

    def _sized(self, tensor: Tensor) -> Tensor:
        """With B known, TensorFlow finds a wrong shape on the line that makes it."""
        return tf.ensure_shape(tensor, [self.settings.batch_size, *tensor.shape[1:]])

    def _checked_tensor(self, method: str, result: Any) -> Tensor:
        self._check_returned(method, result)
        if not tf.is_tensor(result):
            raise self._fault(method, f"it must return a tensor, not {type(result).__name__}")
        wanted = (self.settings.batch_size,)
        if not result.shape.is_compatible_with(wanted):
            self._check_shape(method, tuple(result.shape), wanted, "one number for each transition")
        with self._building(method):
            return tf.debugging.check_numerics(tf.ensure_shape(tf.cast(result, tf.float32), wanted), "")

    def _check_returned(self, method: str, result: object) -> None:
        if result is None:
            raise self._fault(method, "it returned nothing; is a `return` missing?")

    def _check_indices(self, method: str, indices: Array, count: int, limit: int, what: str) -> None:
        self._check_shape(method, indices.shape, (count,), f"{count} {what}s")
        if indices.dtype.kind not in "iu":
            raise self._fault(method, f"each {what} must be a whole number, not {indices.dtype}; use .astype(int)")
        outside = (indices < 0) | (indices >= limit)
        if outside.any():
            raise self._fault(
                method, f"it gave the illegal {what} {indices[outside][0]}; they run from 0 to {limit - 1}"
            )

    def _check_shape(self, method: str, shape: tuple[int, ...], wanted: tuple[int, ...], meaning: str) -> None:
        if shape == wanted:
            return
        text = f"it must return {meaning}, in the shape {list(wanted)}, not {list(shape)}"
        is_square = shape == (wanted[0], wanted[0])
        if method == "loss" and shape == ():
            text += "; leave out the mean, which the trainer takes itself"
        elif method == "reward" and (is_square or shape == wanted[:1]):
            text += "; x[:, None] turns one number for each game into a column"
        elif method in ("target", "loss") and is_square:
            text += "; tf.gather without batch_dims=1 gives such a square shape, and so does combining [B] with [B, 1]"
        raise self._fault(method, text)

    def _fault(self, method: str, text: str, error: BaseException | None = None) -> InputError:
        return fault(self._users_class, method, text, error)


# A user's class may not use these names for anything of its own.
TAKEN = frozenset({*_PARTS.split(), *_PRIVATE_PARTS.split(), *vars(DQN), *vars(Checked), *Checked.__annotations__})
TAKEN -= {"__init__", "epsilon"}
