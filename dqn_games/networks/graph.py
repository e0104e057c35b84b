"""A network that trains, in its own Graph and Session. A learner adds its update to the graph, and then it opens."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from dqn_games.games.encoders import encoder_of
from dqn_games.games.game import Game, State
from dqn_games.networks.backends import Tensor, tf, v1
from dqn_games.networks.backends.tensorflow_ops import NOISE, DescribedModel, NoisyModel
from dqn_games.networks.contract import NotFiniteError
from dqn_games.networks.models import describe
from dqn_games.networks.neural import INPUT_LIMIT, in_chunks, new_normalizer, scale_of, support_of
from dqn_games.networks.saver import MemorySaver
from dqn_games.networks.settings import DescribedSettings, NeuralSettings
from dqn_games.networks.spec import NetworkSpec
from dqn_games.support.arrays import Array, NestedDict, Rng

_CHUNK = 1024  # boards per Session.run
_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.05  # of Muon
_NARROWEST = 8  # outputs, of a layer that "muon_by_width" gives to Muon
_LAYER_OPERATIONS = ("MatMul", "BatchMatMulV2", "Conv2D", "Einsum")  # each takes a layer's input, and then its weights

Step = Callable[[dict[Tensor, Any], float], tuple[float, float]]
"""Takes a feed and a learning rate, makes one step, and returns the loss and the mean Q."""


class Model(Protocol):
    """A model is one set of weights in the current TensorFlow graph."""

    variables: dict[str, Any]

    def __call__(self, inputs: Tensor) -> Tensor:
        """Turn encoded boards [B, ...] into the last layer's output, which is called the logits."""


class Network:
    """`inputs` is a placeholder for encoded boards; `logits` is the last layer's output for them, and `q` their Q."""

    def __init__(self, settings: NeuralSettings, game: Game, outputs: int, rng: Rng, threads: int = 1) -> None:
        self.settings, self.width, self._rng, self._threads = settings, outputs, rng, threads
        self.encoder = encoder_of(game, settings.encoder)
        self._example = self.encoder.encode(self.encoder.example())
        self.normalizer = new_normalizer(settings, self._example.shape[1:])
        self._prepared: dict[tuple[int, ...], Callable[[Iterable[Any]], list[Any]]] = {}
        self.graph = tf.Graph()
        with self.graph.as_default():
            self._add_statistics()
            self.model = self.target_model = self._new_model("")
            self.inputs = self.new_inputs()
            self.logits = self.logits_of(self.inputs, self.model)
            self.q = self.q_of(self.logits)
            self.rate = v1.placeholder(tf.float32, [])

    # For building an update, inside `building`.

    @contextlib.contextmanager
    def building(self, target_network: bool = False) -> Iterator[None]:
        """Operations made inside join the graph. Afterwards it is closed to changes, and its Session is open."""
        with self.graph.as_default():
            if target_network:
                self._add_target_network()
            yield
            weights = list(self.model.variables.values())
            others = [v for v in v1.global_variables() if all(v is not w for w in weights)]
            parts = {"weights": weights, "training": others}
            self._savers = {name: MemorySaver(variables) for name, variables in parts.items() if variables}
            numbers = [variable for variable in weights + others if variable.dtype.is_floating]
            self._finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(variable)) for variable in numbers])
            self.session = new_session(self.graph, self._threads)
            self.session.run(v1.global_variables_initializer())
        self.graph.finalize()
        self.copy_to_target()

    def new_inputs(self) -> Tensor:
        return v1.placeholder(self._example.dtype, [None, *self._example.shape[1:]])

    def online(self, inputs: Tensor) -> Tensor:
        """Q [B, outputs], by the weights that learn."""
        return self.q if inputs is self.inputs else self.q_of(self.logits_of(inputs, self.model))

    def frozen(self, inputs: Tensor) -> Tensor:
        """Q [B, outputs], by the target network's weights, which are the online ones if there is no such network."""
        return self.q_of(self.logits_of(inputs, self.target_model))

    def logits_of(self, inputs: Tensor, model: Model) -> Tensor:
        """The batch is cut into a share for each thread. The shares run side by side, also backward.

        oneDNN cannot run an empty batch, so a thread with no boards gets a dummy one, whose result is dropped.
        """
        if self.settings.normalize_inputs:
            normal = (tf.cast(inputs, tf.float32) - self._input_mean) * self._input_gain
            inputs = tf.clip_by_value(normal, -INPUT_LIMIT, INPUT_LIMIT)
        if self._threads == 1:
            return model(inputs)
        cuts = [tf.shape(inputs)[0] * n // self._threads for n in range(self._threads + 1)]
        shares = []
        for start, end in itertools.pairwise(cuts):
            at_least_one = inputs[start : tf.maximum(end, start + 1)]
            shares.append(model(at_least_one)[: end - start])
        return tf.concat(shares, 0)

    def q_of(self, logits: Tensor) -> Tensor:
        """Turn the last layer's output into Q [B, outputs], in the game's own units."""
        if self.support is not None:
            logits = self.by_atom(logits)
            chances = tf.exp(logits - tf.reduce_max(logits, axis=2, keepdims=True))
            return tf.reduce_sum(chances * self.support, axis=2) / tf.reduce_sum(chances, axis=2)
        q = tf.tanh(logits) if self.settings.output == "tanh" else logits
        return q * self.scale

    def by_atom(self, logits: Tensor) -> Tensor:
        """A distributional network's logits as [B, outputs, atoms]."""
        return tf.reshape(logits, [-1, self.width, logits.shape[1] // self.width])

    def descent(self, loss: Tensor, optimizer: str = "adam", adam_share: float = 1.0) -> Tensor:
        """The operation that makes one step of "adam" or "muon", at the rate fed to `rate`."""
        weights = [variable for variable in self.model.variables.values() if variable.dtype.is_floating]
        if optimizer == "adam":
            return v1.train.AdamOptimizer(self.rate).minimize(loss, var_list=weights)
        # A table's rows are looked up, so it is no layer's matrix.
        matrices = [one for one in weights if len(one.shape) >= 2 and not one.op.name.endswith("/codes")]
        if optimizer == "muon_by_width":
            hidden = [one for one in matrices if one.shape[-1] >= _NARROWEST]
        else:
            at_the_output = self._output_weights()
            hidden = [one for one in matrices if all(one is not other for other in at_the_output)]
        return muon(loss, weights, hidden, self.rate, adam_share)

    def minimizer(self, errors: Tensor, mask: Tensor, optimizer: str = "adam") -> Step:
        """Adam, or another optimizer, on the mean of the `errors` [B, outputs] that `mask` marks."""
        loss = tf.reduce_sum(mask * errors) / tf.reduce_sum(mask)
        mean_q = tf.reduce_sum(mask * self.q) / tf.reduce_sum(mask)
        descend = self.descent(loss, optimizer)

        def step(feed: dict[Tensor, Any], learning_rate: float) -> tuple[float, float]:
            results = self.run([loss, mean_q, descend], {**feed, self.rate: learning_rate})
            return float(results[0]), float(results[1])

        return step

    def layers(self) -> NetworkSpec:
        """Return the description of a network that is not the user's own."""
        assert isinstance(self.settings, DescribedSettings)
        return describe(self.settings, self.encoder.game, self._example.shape[1:], self.width)

    def _output_weights(self) -> list[Tensor]:
        reached = last_operations(self.logits)
        return [variable for variable in self.model.variables.values() if variable.op in reached]

    def _new_model(self, prefix: str) -> Model:
        """Make new weights, whose variables' names start with `prefix`."""
        settings = self.settings
        assert isinstance(settings, DescribedSettings)
        layers = self.layers()
        if settings.noise:
            return NoisyModel(layers, settings.noise, self._rng, prefix)
        return DescribedModel(layers, self._rng, prefix)

    def _add_statistics(self) -> None:
        """Set `scale`, the usual size of Q, and `support`, the returns that a distributional network tells apart.

        What the normalizer changes is a placeholder, which `run` feeds.
        """
        settings = self.settings
        self.scale: Tensor = settings.output_scale
        self.support: Tensor = support_of(settings, None)
        if settings.normalize_inputs:
            self._input_mean = v1.placeholder(tf.float32, self._example.shape[1:])
            self._input_gain = v1.placeholder(tf.float32, self._example.shape[1:])
        if settings.normalize_returns:
            if self.support is None:
                self.scale = v1.placeholder(tf.float32, [])
            else:
                self.support = v1.placeholder(tf.float32, self.support.shape)

    def _add_target_network(self) -> None:
        self.target_model = self._new_model("target/")
        self._tau = v1.placeholder(tf.float32, [])
        self._copy = []
        for name, online in self.model.variables.items():
            target = self.target_model.variables[name]
            moved = (1 - self._tau) * target + self._tau * online if online.dtype.is_floating else online
            self._copy.append(target.assign(moved).op)

    # Once it is open.

    def run(self, fetches: list[Tensor], feed: Mapping[Tensor, Any]) -> list[Any]:
        """Work out tensors and run operations, as `Session.run` does. Only the tensors give a result.

        It feeds the normalizer's present statistics too.
        """
        feed, settings, normalizer = dict(feed), self.settings, self.normalizer
        if normalizer and settings.normalize_inputs:
            feed[self._input_mean] = normalizer.input_mean
            feed[self._input_gain] = normalizer.input_gain
        if settings.normalize_returns and self.support is None:
            feed[self.scale] = scale_of(settings, normalizer)
        elif settings.normalize_returns:
            feed[self.support] = support_of(settings, normalizer)
        key = tuple(map(id, (*fetches, *feed)))
        if key not in self._prepared:
            self._prepared[key] = _prepared(self.session, fetches, list(feed), self._threads)
        return self._prepared[key](feed.values())

    def copy_to_target(self, tau: float = 1.0) -> None:
        """Move the target network the share `tau` of the way to the online one. Below 1, that is a Polyak update."""
        if self.target_model is not self.model:
            self.run(self._copy, {self._tau: tau})

    @property
    def waits_for_a_reward(self) -> bool:
        """A network that follows the size of the returns cannot learn before it has seen a reward."""
        return self.settings.normalize_returns and self.normalizer is not None and not self.normalizer.has_seen_reward

    @property
    def neural_network(self) -> Self:
        return self

    def values(self, state: State) -> Array:
        return self.outputs(self.encoder.observe(state))

    def noisy_values(self, state: State, rng: Rng) -> Array:
        """`values`, with new noise in any noisy layers."""
        return self.outputs(self.encoder.observe(state), self.noise(rng))

    def noise(self, rng: Rng) -> dict[Tensor, Array]:
        """A feed of new noise for the noisy layers, if there are any."""
        return {normal: rng.standard_normal(normal.shape[0], np.float32) for normal in self.graph.get_collection(NOISE)}

    def outputs(self, seen: Array, noise: Mapping[Tensor, Array] = {}) -> Array:
        def run(chunk: Array) -> Any:
            return self.run([self.q], {self.inputs: self.encoder.encode(chunk), **noise})[0]

        return in_chunks(run, seen, _CHUNK, self.width)

    @property
    def weights(self) -> dict[str, Array]:
        return dict(self.session.run(self.model.variables))

    def get_state(self) -> NestedDict:
        if not self.session.run(self._finite):
            raise NotFiniteError
        state = {name: saver.save(self.session) for name, saver in self._savers.items()}
        if self.normalizer:
            state["weights"]["normalizer"] = self.normalizer.get_state()
        return state

    def set_state(self, state: NestedDict) -> None:
        """Without the `training` part, which is the optimizer's and the target network's, the target is a copy."""
        for name, files in state.items():
            self._savers[name].restore(self.session, files)
        if self.normalizer:
            self.normalizer.set_state(state["weights"]["normalizer"])
        if "training" not in state:
            self.copy_to_target()


def new_session(graph: Any, threads: int) -> Any:
    """A Session that runs up to `threads` operations at a time, each on one thread.

    These networks are too small for an operation to gain from being split, and whole operations add their
    numbers in a fixed order, which keeps runs repeatable. Even one thread is a pool of TensorFlow's own:
    only there are denormal numbers, which Adam breeds and many CPUs crawl through, flushed to zero.
    """
    config = v1.ConfigProto(intra_op_parallelism_threads=1, allow_soft_placement=True)
    config.inter_op_parallelism_threads, config.use_per_session_threads = threads, True
    config.experimental.disable_thread_spinning = threads == 1  # spinning for work costs a small network a tenth
    config.gpu_options.allow_growth = True
    return v1.Session(graph=graph, config=config)


def _prepared(
    session: Any, fetches: list[Tensor], placeholders: list[Tensor], threads: int
) -> Callable[[Iterable[Any]], list[Any]]:
    """A function from the placeholders' values to the fetched tensors' values.

    This makes a private call of TensorFlow, for speed. `Session.run` looks up its arguments afresh on each call, so a
    small network's pass takes about 150 microseconds in place of 30. The public `make_callable` only calls `run`.
    """
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    options = CallableOptions()
    options.feed.extend(placeholder.name for placeholder in placeholders)
    options.fetch.extend(fetch.name for fetch in fetches if not isinstance(fetch, tf.Operation))
    options.target.extend(fetch.name for fetch in fetches if isinstance(fetch, tf.Operation))
    if threads == 1 and not options.target:  # waking the pool's thread would take as long as a small network's pass
        options.run_options.inter_op_thread_pool = -1  # the caller's thread
    call = session._make_callable_from_options(options)
    types = [placeholder.dtype.as_numpy_dtype for placeholder in placeholders]
    return lambda values: list(call(*map(np.asarray, values, types)))


def last_operations(logits: Tensor) -> set[Any]:
    """Walk back from the logits, but not into the input of any layer. So only the output layers' weights are reached.

    The graph is asked, because a Keras network has no spec, and a dueling network has two output layers.
    """
    reached, waiting = set(), [logits.op]
    while waiting:
        operation = waiting.pop()
        if operation not in reached and operation.type != "Shape":
            reached.add(operation)
            inputs = operation.inputs[1:] if operation.type in _LAYER_OPERATIONS else operation.inputs
            waiting.extend(tensor.op for tensor in inputs)
    return reached


def muon(
    loss: Tensor, variables: Sequence[Tensor], hidden: Sequence[Tensor], rate: Tensor, adam_share: float = 1.0
) -> Tensor:
    """Return a step of Muon (Jordan et al., 2024) on the `hidden` layers, and of Adam at `adam_share` on the rest.

    Muon is momentum whose step is made orthogonal, so that rare directions learn as fast as common ones. The step's
    size and the weight decay follow Liu et al., 2025, so that Adam's learning rates carry over.
    """
    pairs = [pair for pair in zip(tf.gradients(loss, variables), variables, strict=True) if pair[0] is not None]
    steps, others = [], []
    with tf.control_dependencies([gradient for gradient, _ in pairs]):  # no weight moves while another's needs it
        for gradient, weights in pairs:
            if all(weights is not matrix for matrix in hidden):
                others.append((gradient, weights))
                continue
            with tf.control_dependencies(None):
                momentum = tf.Variable(tf.zeros(weights.shape), name=f"{weights.op.name}/Muon")
            dense = tf.convert_to_tensor(gradient)
            ahead = dense + _MOMENTUM * momentum.assign(_MOMENTUM * momentum + dense)
            matrix = orthogonal(tf.reshape(ahead, [-1, weights.shape[-1]]))
            step = 0.2 * max(matrix.shape) ** 0.5 * tf.reshape(matrix, weights.shape)
            steps.append(weights.assign_sub(rate * (step + _WEIGHT_DECAY * weights)))
        if others:
            steps.append(v1.train.AdamOptimizer(adam_share * rate).apply_gradients(others))
    return tf.group(steps)


def orthogonal(x: Tensor) -> Tensor:
    """U·S·Vᵀ -> about U·Vᵀ, by five Newton-Schulz steps, which leave singular values near 1."""
    if x.shape[0] < x.shape[1]:
        return tf.transpose(orthogonal(tf.transpose(x)))
    x /= tf.norm(x) + 1e-12
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_a=True)
        x = 3.4445 * x + x @ (2.0315 * gram @ gram - 4.775 * gram)
    return x
