"""A ConnectX agent written by dqn-export. It needs only NumPy, and its last function is the agent."""

import functools
from typing import Any

import numpy as np

from dqn_games.export.standalone import unpacked
from dqn_games.networks.backends.numpy_ops import OPS, run

PACKED = ("", "")  # the agent's description as JSON, and the numbers in its arrays
PLIES = 3  # searched in full before the network is asked


@functools.cache
def stored() -> Any:
    return unpacked(*PACKED)


def q_values(boards: Any) -> Any:
    """Return the mover's Q [N, columns] of boards [N, rows, columns], whose discs are 1 (first player) and 2."""
    steps, weights = stored()["steps"], stored()["weights"]
    chunks = np.array_split(boards.astype(np.float32), 1 + len(boards) // 64)  # every step's result is kept
    return np.concatenate([run(steps, OPS, weights, chunk) for chunk in chunks])


def has_line(discs: Any) -> Any:
    """Return, for each board of one player's discs [N, rows, columns], whether they make a line."""
    length, (_, rows, columns) = stored()["configuration"]["inarow"], discs.shape
    padded = np.pad(discs, ((0, 0), (0, length), (length, length)))
    lines = [
        np.all([padded[:, i * down :, length + i * right :][:, :rows, :columns] for i in range(length)], axis=0)
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    return np.any(lines, axis=(0, 2, 3))


def search(boards: Any, mover: int, plies: int) -> Any:
    """Return each move's value [N, columns] by negamax. A win outweighs any Q, and a full column is -inf."""
    legal = boards[:, 0] == 0
    if plies == 0:
        return np.where(legal, np.clip(q_values(boards), -1, 1), -np.inf)
    parents, moves = np.nonzero(legal)
    after = boards[parents]
    landing_rows = (boards == 0).sum(axis=1)[parents, moves] - 1
    after[np.arange(len(after)), landing_rows, moves] = mover
    won = has_line(after == mover)
    values = won * (1.0 + plies)
    going = ~won & (after == 0).any(axis=(1, 2))
    if going.any():
        values[going] = -search(after[going], 3 - mover, plies - 1).max(axis=1)
    result = np.full(legal.shape, -np.inf)
    result[parents, moves] = values
    return result


def agent(observation: Any, configuration: Any) -> int:
    own, board = stored()["configuration"], np.array(observation["board"])
    asked = {key: (configuration or {}).get(key, value) for key, value in own.items()}
    if asked != own:
        raise ValueError(f"this agent was trained for the configuration {own}, and cannot play {asked}")
    if board.size != own["rows"] * own["columns"]:
        raise ValueError(f"this agent was trained for the configuration {own}, and cannot play on {board.size} cells")
    mover = 1 + int(np.count_nonzero(board)) % 2  # the network tells the seat by the discs, whichever mark began
    discs = np.where(board == observation["mark"], mover, (3 - mover) * (board != 0))
    return int(search(discs.reshape(1, own["rows"], own["columns"]), mover, PLIES).argmax())
