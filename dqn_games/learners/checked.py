"""Stands between the DQN and a user's subclass of it, so that a mistake there gets one line that says where it is."""

import ast
import contextlib
import copy
import inspect
import pickle
import random
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from dqn_games.games.contract import State
from dqn_games.learners.dqn import DQN, Batch, QNetwork
from dqn_games.learners.transitions import Transitions
from dqn_games.networks.backends import Tensor, tf
from dqn_games.networks.contract import NotFiniteError
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, notice
from dqn_games.support.own_imports import shown_names

CONTAINERS = (dict, list, set, np.ndarray)
_PLAYED_Q = "Q of the played actions is tf.gather(q, batch.action, batch_dims=1)"

# Each piece of advice follows the error whose text matches its pattern. The first match counts.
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
    return {name: value for name, value in found.items() if not name.startswith("__") or name == "__init__"}


def with_copied_containers(subclass: type[DQN]) -> type[DQN]:
    """Return a subclass with its own copies of the class's lists, dicts and arrays, so a trial can fill those."""
    members = members_of(subclass).items()
    containers = {name: value for name, value in members if isinstance(value, CONTAINERS) and _storable(value)}
    return type(subclass.__name__, (subclass,), copy.deepcopy(containers))


def fault(subclass: type, method: str, text: str, error: BaseException | None = None) -> InputError:
    """The error for a mistake in a method. Its line is the last of the user's file that ran, or else the `def`."""
    code = getattr(inspect.unwrap(getattr(subclass, method)), "__code__", None)
    if code is None:
        return InputError(f"{subclass.__name__}.{method}: {text}")
    line = code.co_firstlineno
    call = error.__traceback__ if error else None
    while call:
        if call.tb_frame.f_code.co_filename == code.co_filename:
            line = call.tb_lineno
        call = call.tb_next
    file = shown_names.get(code.co_filename, code.co_filename)
    return InputError(f"{file}, line {line}, in {subclass.__name__}.{method}: {text}")


class Checked(DQN):
    """A class is made from this one and the user's, in that order. So `super()` here calls the user's method."""

    _users_class: type[DQN]
    _replaced: frozenset[str]  # the methods that the user's class has
    _kept: frozenset[str]  # the attributes that the user's methods may change
    _epsilon_was_read = False

    def __init__(self) -> None:
        with self._blaming("__init__"):
            super().__init__()
        self._warned = False

    @property
    def epsilon(self) -> float:
        """A subclass may set its own."""
        self._epsilon_was_read = True
        return float(vars(self).get("epsilon", super().epsilon))

    @epsilon.setter
    def epsilon(self, value: float) -> None:
        vars(self)["epsilon"] = value

    def explore(self, q: Array, legal: Array, step: int, rng: Rng) -> Array:
        if not np.isfinite(q).all():
            raise NotFiniteError
        with self._blaming("explore"):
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
        with self._blaming("sample"):
            returned = super().sample(size, count, rng)
            places = np.asarray(returned)
        self._check_returned("sample", returned)
        self._check_indices("sample", places, count, size, "place")
        return places.astype(np.int64)

    def reward(self, before: State, actions: Array, after: State) -> Array:
        if "reward" not in self._replaced:
            return super().reward(before, actions, after)
        everything = np.arange(len(before))  # the user gets copies, so that the game's score cannot be changed
        with self._blaming("reward"):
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
        saved = {}
        for name in sorted(self._kept):
            value = getattr(self, name, None)
            if not hasattr(self, name) or tf.is_tensor(value) or callable(value):
                continue
            if (form := _storable(value)) is not None:
                saved[name] = form
            elif not self._warned:
                self._warned = True
                notice(
                    f"{type(self).__name__}.{name} cannot be saved, so a resumed run would start it afresh. "
                    "Numbers, NumPy arrays, and lists, sets and dicts of plain values can be saved."
                )
        return {**super().get_state(), **({"own": saved} if saved else {})}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        saved = state.get("own", {})
        for name in self._kept - saved.keys():
            if name in vars(self) and _storable(vars(self)[name]) is not None:
                del vars(self)[name]
        for name, form in saved.items():
            value = ast.literal_eval(form["text"]) if "text" in form else form["array"].copy()[()]
            present = getattr(self, name, None)
            if isinstance(present, dict | set):  # a Counter or a defaultdict stays one
                present.clear()
                present.update(value)
            else:
                setattr(self, name, value)

    @contextlib.contextmanager
    def _blaming(self, method: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if method not in self._replaced:
                raise
            raise self._fault(method, self._explained(method, error), error) from None

    def _explained(self, method: str, error: BaseException) -> str:
        """An exception in one line, with the way to mend it if it is a common one."""
        message = " ".join(str(error).split())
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
        chance_before = _global_chance()
        self._epsilon_was_read = False
        with self._blaming(method), graph.name_scope(f"own_{method}"):
            yield
        once = "it is called only once, to build a graph"
        if _global_chance() != chance_before:
            notice(self._fault(method, f"{once}, so every batch gets the same random numbers"))
        if self._epsilon_was_read:
            notice(self._fault(method, f"{once}, so its self.epsilon stays {self.epsilon:g} for the whole run"))
        for operation in graph.get_operations()[known:]:
            if re.match("Random|Multinomial|TruncatedNormal", operation.type):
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


def _global_chance() -> bytes:
    """The state of `random` and `np.random`. It changes whenever a number is drawn from either."""
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _storable(value: Any) -> NestedDict | None:
    """An array as it is, and any other value as its Python text. None if it would not come back the same."""
    if isinstance(value, np.ndarray | np.generic):
        return {"array": np.array(value)} if value.dtype.kind in "biuf" else None
    plain = dict(value) if isinstance(value, dict) else value
    with np.printoptions(legacy="1.25"), contextlib.suppress(ValueError, SyntaxError, RecursionError):
        text = repr(plain)  # these print options write NumPy's numbers as Python's
        if ast.literal_eval(text) == plain:
            return {"text": text}
    return None
