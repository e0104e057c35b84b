"""A ConnectX agent written by dqn-export. It needs only NumPy, and its last function is the agent."""

import base64
import io
from typing import Any

import numpy as np

PACKED = ""  # dqn-export puts an .npz file here, in base 64
STORED = dict(np.load(io.BytesIO(base64.b64decode(PACKED)))) if PACKED else {}
PLIES = 3  # searched in full before the network is asked


def planes(cells: Any) -> Any:
    """Boards [N, cells], 1 for the mover and -1 for the other -> the network's input [N, cells, planes]."""
    on_line, (rows, columns) = STORED["on_line"], STORED["shape"]
    empty, balance = cells == 0, cells @ on_line.T
    result = [cells == 1, cells == -1, empty & ~np.pad(empty[:, columns:], ((0, 0), (0, columns)))]
    odd = (np.arange(rows * columns) // columns + (~empty).sum(axis=1, keepdims=True)) % 2
    for length in (3, 2):
        for other, sign in enumerate((1, -1)):
            lines = empty * ((balance == sign * length) @ on_line)
            result += [(lines > 0 if length == 3 else lines / 2) * (odd ^ other == parity) for parity in (0, 1)]
    return np.stack(result[: STORED["stem/weights"].shape[2] // rows], axis=-1).astype(np.float32)


def layer(name: str, x: Any) -> Any:
    """A dense layer, or a convolution along the columns of x [N, columns, width]."""
    weights, biases = STORED[f"{name}/weights"], STORED[f"{name}/biases"]
    if weights.ndim == 2:
        return x @ weights + biases
    size, columns = weights.shape[1], x.shape[1]
    padded = np.pad(x, ((0, 0), (size // 2, size // 2), (0, 0)))
    return sum(padded[:, i : i + columns] @ weights[0, i] for i in range(size)) + biases


def network(cells: Any) -> Any:
    rows, columns = STORED["shape"]
    x = planes(cells).reshape(len(cells), rows, columns, -1).transpose(0, 2, 1, 3)
    x = np.maximum(layer("stem", x.reshape(len(cells), columns, -1)), 0)
    for n in range(1, int(STORED["blocks"]) + 1):
        mixed = layer(f"block{n}/near", x) + layer(f"block{n}/board", x.mean(axis=1))[:, None]
        x = x + layer(f"block{n}/mix", np.maximum(mixed, 0))
    x = np.maximum(x, 0)
    q = layer("value", np.maximum(layer("hidden", x.mean(axis=1)), 0)) + layer("output", x)[..., 0]
    return np.tanh(q) if STORED["tanh"] else q


def q_values(cells: Any) -> Any:
    if not STORED["mirror"]:
        return network(cells)
    mirrored = cells.reshape(len(cells), *STORED["shape"])[:, :, ::-1].reshape(cells.shape)
    return (network(cells) + network(mirrored)[:, ::-1]) / 2


def search(cells: Any, plies: int) -> Any:
    """Each move's value [N, columns] by negamax: a win outweighs any Q, and a full column is -inf."""
    rows, columns = STORED["shape"]
    legal = cells[:, :columns] == 0
    if plies == 0:
        return np.where(legal, np.clip(q_values(cells), -1, 1), -np.inf)
    boards, moves = np.nonzero(legal)
    after = cells[boards]
    landing = (cells.reshape(-1, rows, columns) == 0).sum(axis=1)[boards, moves] - 1
    after[np.arange(len(after)), landing * columns + moves] = 1
    won = (after @ STORED["on_line"].T == 4).any(axis=1)
    values, going = won * (1.0 + plies), ~won & (after == 0).any(axis=1)
    if going.any():
        values[going] = -search(-after[going], plies - 1).max(axis=1)
    result = np.full(legal.shape, -np.inf)
    result[boards, moves] = values
    return result


def agent(observation: Any, configuration: Any) -> int:
    board = np.array([observation["board"]])
    cells = np.where(board == observation["mark"], 1, -np.sign(board)).astype(np.float32)
    return int(search(cells, PLIES).argmax())
