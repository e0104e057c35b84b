"""A computation as plain data: a list of steps, which the NumPy, TensorFlow and JavaScript back ends each can run.

A network is described so, and for an export a whole agent. All values are float32, with the batch as first axis.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dqn_games.support.arrays import Array, NestedDict

CODES = 1021  # a prime, so that large numbers such as the powers of two keep different codes


class Node(NamedTuple):
    """The input, or the result of a step."""

    number: int
    shape: tuple[int, ...]  # without the batch


class Weight(NamedTuple):
    shape: tuple[int, ...]
    stddev: float  # of its first values, a truncated normal...
    mean: float = 0.0  # ...about this


class NetworkSpec:
    """Each method adds a step. A step is `op`, the numbers of its `inputs`, the names of its `weights`, its
    `options` and the `shape` of its result. Node 0 is the input, step n makes value n + 1, and the last is the output.
    """

    def __init__(self, shape: tuple[int, ...], stddev: float | None = None, bias: float = 0.0) -> None:
        """Weights start at `stddev` if it is given, else at He's value for their layer."""
        self.input = Node(0, shape)
        self.steps: list[NestedDict] = []
        self.weights: dict[str, Weight] = {}
        self._stddev, self._bias = stddev, bias

    @property
    def weight_count(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.weights.values())

    @property
    def activation_count(self) -> int:
        """The numbers that one board gives rise to, in the input and all the steps."""
        return math.prod(self.input.shape) + sum(math.prod(step["shape"]) for step in self.steps)

    def step(
        self, op: str, inputs: list[Node], shape: tuple[int, ...], weights: tuple[str, ...] = (), /, **options: Any
    ) -> Node:
        numbers = [value.number for value in inputs]
        self.steps.append({"op": op, "inputs": numbers, "weights": weights, "options": options, "shape": shape})
        return Node(len(self.steps), shape)

    def include(self, other: "NetworkSpec", x: Node, prefix: str) -> Node:
        """All the steps of `other`, on `x`. Its weights' names get the `prefix`, so equal prefixes share them."""
        self.weights |= {prefix + name: weight for name, weight in other.weights.items()}
        values = [x]
        for step in other.steps:
            inputs, weights = [values[n] for n in step["inputs"]], tuple(prefix + name for name in step["weights"])
            values.append(self.step(step["op"], inputs, step["shape"], weights, **step["options"]))
        return values[-1]

    def dense(self, name: str, x: Node, width: int, gain: float = 1) -> Node:
        """Along the last axis."""
        return self.step("dense", [x], (*x.shape[:-1], width), self._pair(name, (x.shape[-1], width), gain))

    def convolve(
        self, name: str, x: Node, filters: int, size: tuple[int, int], stride: int = 1, gain: float = 1
    ) -> Node:
        """[rows, columns, planes], with TensorFlow's SAME padding."""
        weights = self._pair(name, (*size, x.shape[-1], filters), gain)
        return self.step("convolve", [x], (*_strided(x, stride), filters), weights, stride=stride)

    def pool(self, x: Node, size: int) -> Node:
        return self.step("pool", [x], (*_strided(x, size), x.shape[-1]), size=size)

    def normalized_dense(self, name: str, x: Node, width: int) -> Node:
        """A dense layer and layer normalisation. Its biases start as random as its weights.

        With biases of zero, the result would be the same for x and 2x, so it could not see how large its input is.
        """
        x = self.dense(name, x, width, gain=0.5)
        self.weights[f"{name}/biases"] = Weight((width,), self.weights[f"{name}/weights"].stddev)
        return self.layer_norm(f"{name}/norm", x)

    def layer_norm(self, name: str, x: Node) -> Node:
        """Give the last axis a mean of 0 and a variance of 1, then a learned gain and bias (Ba et al., 2016)."""
        self.weights[f"{name}/gains"] = Weight(x.shape[-1:], 0, 1)
        self.weights[f"{name}/biases"] = Weight(x.shape[-1:], 0, 0)
        return self.step("layer_norm", [x], x.shape, (f"{name}/gains", f"{name}/biases"), epsilon=1e-5)

    def embed(self, name: str, x: Node, width: int) -> Node:
        """Give each code of each plane a learned vector, and add up a cell's: [..., planes] -> [..., width].

        A number's code is the nearest whole number, modulo `CODES`. Code 0 always has a vector of zeros.
        """
        self.weights[f"{name}/codes"] = Weight((x.shape[-1], CODES, width), 0.5)
        return self.step("embed", [x], (*x.shape[:-1], width), (f"{name}/codes",))

    def signed_log(self, x: Node) -> Node:
        """Shrink large numbers, and leave small ones nearly alone: sign(x) · ln(1 + |x|)."""
        return self.step("signed_log", [x], x.shape)

    def clip(self, x: Node, limit: float) -> Node:
        """Keep every number between -limit and limit."""
        return self.step("clip", [x], x.shape, limit=limit)

    def relu(self, x: Node) -> Node:
        return self.step("relu", [x], x.shape)

    def tanh(self, x: Node) -> Node:
        return self.step("tanh", [x], x.shape)

    def softmax(self, x: Node) -> Node:
        """Along the last axis."""
        return self.step("softmax", [x], x.shape)

    def scale(self, x: Node, factor: float) -> Node:
        return x if factor == 1 else self.step("scale", [x], x.shape, factor=factor)

    def add(self, a: Node, b: Node) -> Node:
        """Of equal rank. An axis of size 1 is repeated to match."""
        return self.step("add", [a, b], tuple(map(max, a.shape, b.shape)))

    def subtract(self, a: Node, b: Node) -> Node:
        return self.step("subtract", [a, b], tuple(map(max, a.shape, b.shape)))

    def multiply(self, a: Node, b: Node) -> Node:
        return self.step("multiply", [a, b], tuple(map(max, a.shape, b.shape)))

    def equal(self, a: Node, b: Node) -> Node:
        """1 or 0."""
        return self.step("equal", [a, b], tuple(map(max, a.shape, b.shape)))

    def mean(self, x: Node, *axes: int) -> Node:
        """Axes count the batch as 0, here and in `transpose`."""
        return self.step("mean", [x], tuple(n for axis, n in enumerate(x.shape, 1) if axis not in axes), axes=axes)

    def transpose(self, x: Node, *axes: int) -> Node:
        return self.step("transpose", [x], tuple(x.shape[axis - 1] for axis in axes), axes=(0, *axes))

    def reshape(self, x: Node, *shape: int) -> Node:
        return self.step("reshape", [x], shape, shape=shape)

    def concatenate(self, *parts: Node) -> Node:
        """Along the last axis."""
        return self.step("concatenate", list(parts), (*parts[0].shape[:-1], sum(x.shape[-1] for x in parts)))

    def constant(self, values: Any) -> Node:
        """An operand for `add`, `subtract`, `multiply` or `equal`: the same for the whole batch."""
        return self.step("constant", [], np.shape(values), values=np.asarray(values, np.float32))

    def product(self, x: Node, matrix: Array) -> Node:
        """x @ matrix, which is fixed."""
        return self.step("product", [x], (*x.shape[:-1], matrix.shape[1]), matrix=np.asarray(matrix, np.float32))

    def take(self, x: Node, indices: Array) -> Node:
        """x[..., indices], for fixed `indices` [K]."""
        return self.step("take", [x], (*x.shape[:-1], len(indices)), indices=np.asarray(indices, np.int32))

    def lookup(self, x: Node, table: Any) -> Node:
        """table[x], where x holds whole numbers from 0."""
        return self.step("lookup", [x], (*x.shape, *np.shape(table)[1:]), table=np.asarray(table, np.float32))

    def tensorflow(self, x: Node, function: Callable[[Any], Any], *shape: int) -> Node:
        """Any function of a tensor, such as a Keras model. Only the TensorFlow back end can run this step."""
        return self.step("tensorflow", [x], shape, function=function)

    def _pair(self, name: str, shape: tuple[int, ...], gain: float) -> tuple[str, str]:
        self.weights[f"{name}/weights"] = Weight(shape, self._stddev or gain * math.sqrt(2 / math.prod(shape[:-1])))
        self.weights[f"{name}/biases"] = Weight(shape[-1:], 0, self._bias)
        return f"{name}/weights", f"{name}/biases"


def dense_layers(net: NetworkSpec) -> list[tuple[str, ...]]:
    """The names of each one's weights and biases."""
    return [step["weights"] for step in net.steps if step["op"] == "dense"]


def spread_of(name: str) -> str:
    """The name of a noisy weight's spread."""
    return f"{name}_spread"


def _strided(x: Node, stride: int) -> tuple[int, ...]:
    return tuple(math.ceil(n / stride) for n in x.shape[:2])
