"""Runs a network spec with NumPy alone."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np


def run(steps: Sequence[Any], ops: Mapping[str, Callable[..., Any]], weights: Mapping[str, Any], x: Any) -> Any:
    """`ops` is a back end: for each `op`, a function of the step's inputs, weights and options."""
    values = [x]
    for step in steps:
        arguments = [values[n] for n in step["inputs"]] + [weights[name] for name in step["weights"]]
        values.append(ops[step["op"]](*arguments, **step["options"]))
    return values[-1]


def _dense(x: Any, weights: Any, biases: Any) -> Any:
    """Multiply each board by itself. In one large product, BLAS rounds a row differently by its place in the batch."""
    y = np.ascontiguousarray(x).reshape(len(x), -1, len(weights)) @ weights
    y += biases
    return y.reshape(*x.shape[:-1], len(biases))


def _windows(x: Any, size: Sequence[int], stride: int, fill: float) -> Any:
    """[B, rows, columns, planes] -> [B, rows, columns, *size, planes], with the odd cell of padding at the end."""
    if tuple(size) == (1, 1):
        return x[:, ::stride, ::stride, None, None]
    count, rows, columns, planes = x.shape
    out = (-(-rows // stride), -(-columns // stride))
    high, wide = (max(0, (o - 1) * stride + k - n) for o, k, n in zip(out, size, (rows, columns), strict=True))
    padded = np.full((count, rows + high, columns + wide, planes), fill, x.dtype)
    padded[:, high // 2 : high // 2 + rows, wide // 2 : wide // 2 + columns] = x
    b, r, c, p = padded.strides
    return np.ndarray((count, *out, *size, planes), x.dtype, padded, strides=(b, r * stride, c * stride, r, c, p))


def _convolve(x: Any, weights: Any, biases: Any, stride: int) -> Any:
    windows = _windows(x, weights.shape[:2], stride, 0)
    return _dense(windows.reshape(*windows.shape[:3], -1), weights.reshape(-1, len(biases)), biases)


def _softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _layer_norm(x: Any, gains: Any, biases: Any, epsilon: float) -> Any:
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = np.square(centred).mean(axis=-1, keepdims=True)
    return centred / np.sqrt(variance + epsilon) * gains + biases


def _embed(x: Any, table: Any) -> Any:
    planes, codes, _ = table.shape
    rows = np.floor(x + 0.5).astype(np.int64) % codes
    vectors = table[np.arange(planes), rows] * (rows > 0)[..., None]
    return vectors.sum(axis=-2)


OPS: dict[str, Callable[..., Any]] = {
    "dense": _dense,
    "convolve": _convolve,
    "pool": lambda x, size: _windows(x, (size, size), size, -np.inf).max(axis=(3, 4)),
    "layer_norm": _layer_norm,
    "embed": _embed,
    "signed_log": lambda x: np.sign(x) * np.log1p(np.abs(x)),
    "clip": lambda x, limit: np.clip(x, -limit, limit),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "softmax": _softmax,
    "scale": lambda x, factor: x * np.float32(factor),
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "equal": lambda a, b: (a == b).astype(np.float32),
    "mean": lambda x, axes: x.mean(axis=tuple(axes)),
    "transpose": lambda x, axes: x.transpose(axes),
    "reshape": lambda x, shape: x.reshape(len(x), *shape),
    "concatenate": lambda *parts: np.concatenate(parts, axis=-1),
    "constant": lambda values: values[None],
    "product": lambda x, matrix: _dense(x, matrix, np.zeros_like(matrix[0])),
    "take": lambda x, indices: x[..., indices],
    "lookup": lambda x, table: table[x.astype(int)],
}
