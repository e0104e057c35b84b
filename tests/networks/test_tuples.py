import numpy as np
import pytest

from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.networks.settings import TuplesSettings
from dqn_games.networks.table import pack_table, unpack_table
from dqn_games.networks.tuples import TupleNetwork
from dqn_games.runs import checkpoint, migrate
from dqn_games.support.threads import Team
from tests.support import random_states

GAME = Twenty48()


def network(cells, coherence=False, game=GAME, threads=1):
    return TupleNetwork(TuplesSettings(kind="tuples", cells=cells), game, coherence, Team(threads))


def corners(*exponents):
    board = np.zeros((1, 4, 4), np.int8)
    board[0, [0, 0, 3, 3], [0, 3, 0, 3]] = exponents
    return board


def readings(board, cells):
    """The tuple's entry in each image of the board: its cells as hex digits."""
    images = [np.rot90(side, turns).ravel() for side in (board, board.T) for turns in range(4)]
    return [int("".join(f"{min(image[int(cell, 16)], 15):x}" for cell in cells), 16) for image in images]


def test_an_update_on_paper_averages_duplicate_indices():
    """The one-cell tuple "0" reads each corner twice: eight lookups, so a step is rate / 8 of the error."""
    q = network(["0"])
    loss, _ = q.fit(np.concatenate([corners(1, 1, 2, 3), corners(1, 4, 4, 4)]), np.array([80.0, 320.0]), 0.5)
    assert loss == (80**2 + 320**2) / 2
    entries = q.board_values(np.concatenate([corners(k, k, k, k) for k in range(5)])) / 8
    # Entry 1 is read four times with an error of 80 and twice with 320: a mean of 160.
    assert entries.tolist() == pytest.approx([0, 160 / 16, 80 / 16, 80 / 16, 320 / 16])


def test_temporal_coherence_on_paper():
    q, board = network(["0"], coherence=True), corners(1, 1, 1, 1)
    values = []
    for target in (80.0, 0.0, 100.0):
        q.fit(board, np.array([target]), 0.5)
        values.append(q.board_values(board)[0])
    # Errors of 80 and -40 take full steps; the third step is scaled by |80 - 40| / (80 + 40).
    assert values == pytest.approx([40, 20, 20 + 0.5 * 80 / 3])


@pytest.mark.parametrize(
    ("size", "cells", "count", "threads"),
    [(2, ["0123", "1"], 1, 1), (3, ["01345", "47", "012"], 60, 16), (4, ["0156", "5"], 1100, 3)],
)
def test_the_stored_tables_are_those_that_plain_python_learns(size, cells, count, threads):
    rng, q = np.random.default_rng(0), network(cells, True, Twenty48(size), threads)
    boards = rng.choice(np.array([0, 1, 2, 5, 10, 15, 16], np.int8), (count, size, size))
    read = [[(name, entry) for name in cells for entry in readings(board, name)] for board in boards]
    weights, signed, absolute = ({key: 0.0 for keys in read for key in keys} for _ in range(3))
    for targets in rng.normal(0, 100, (3, count)):
        q.fit(boards, targets, 0.5)
        errors = {key: [] for key in weights}
        for keys, target in zip(read, targets, strict=True):
            error = target - sum(weights[key] for key in keys)
            for key in keys:
                errors[key].append(error)
        for key, seen in errors.items():
            coherence = abs(signed[key]) / absolute[key] if absolute[key] else 1
            weights[key] += 0.5 / (8 * len(cells)) * coherence * sum(seen) / len(seen)
            signed[key] += sum(seen) / len(seen)
            absolute[key] += sum(map(abs, seen)) / len(seen)
    for name, packed in zip(cells, q.get_state()["weights"].values(), strict=True):
        expected = np.zeros(16 ** len(name))
        for (tuple_, entry), weight in weights.items():
            if tuple_ == name:
                expected[entry] = weight
        np.testing.assert_allclose(unpack_table(packed, expected.shape), expected, atol=1e-4)
    assert q.board_values(boards) == pytest.approx([sum(weights[key] for key in keys) for keys in read], abs=1e-3)
    assert q.board_values(boards[:0]).shape == (0,)


def test_the_value_is_the_same_under_all_eight_symmetries():
    q, boards = network(["0123", "0156", "459"]), random_states(GAME, 200).board
    q.fit(boards, np.random.default_rng(0).normal(100, 50, 200), 1.0)
    values = q.board_values(boards)
    assert len(np.unique(values)) > 150
    for turns in range(4):
        turned = np.rot90(boards, turns, axes=(1, 2))
        assert np.array_equal(q.board_values(turned), values)
        assert np.array_equal(q.board_values(turned[:, ::-1]), values)


def test_setting_a_state_forgets_what_was_there():
    q = network(["03"], coherence=True)
    blank = q.get_state()
    q.fit(corners(1, 2, 3, 4), np.array([64.0]), 1.0)
    q.set_state(blank)
    np.testing.assert_equal(q.get_state(), blank)


def test_a_history_stored_in_hashed_rows_goes_on_where_it_was():
    """Release 49f453f kept a six-cell tuple's sums in 2²² rows. Here they cancel to a quarter."""
    board = np.arange(16, dtype=np.int8).reshape(1, 4, 4)
    weights, history = np.zeros(16**6, np.float32), np.zeros((2**22, 2), np.float32)
    for entry in readings(board[0], "012345"):
        weights[entry], history[entry * 0x9E3779B1 % 2**32 // 2**10] = 1, (-10, 40)
    q = network(["012345"], coherence=True)
    stored = {"weights": {"0-012345": pack_table(weights)}, "training": {"0-012345": pack_table(history)}}
    migrate._update_tuples(stored, load=lambda node: node)
    q.set_state(checkpoint.load(None, stored))
    q.fit(board, np.array([108.0]), 1.0)
    assert q.board_values(board).tolist() == [8 + 100 / 4]
