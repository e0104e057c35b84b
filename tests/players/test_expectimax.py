from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.players.agent import Agent
from dqn_games.players.search import expectimax as module
from dqn_games.support import progress
from tests.support import random_states, small_config


def leaf_values(state):
    boards = state.board.reshape(len(state), np.prod(state.board.shape[1:]))
    return np.sin(boards @ np.arange(boards.shape[1]))[:, None] * [1, 2, -3, 4] * 10


def plain_expectimax(game, board, depth, leaf, gamma=1, recipe=False):
    """Q of each legal move. The recipe pays the merges and 1, or only -20 if the board is then dead."""
    q = {}
    for action, (after, reward, legal) in enumerate(zip(*(a[0] for a in game.afterstates(board[None])), strict=True)):
        if legal and depth == 0:
            q[action] = leaf(board)[action]
        elif legal:
            q[action], empty = 0, np.argwhere(after == 0)
            for row, column in empty:
                for exponent, chance in ((1, 0.9), (2, 0.1)):
                    child = after.copy()
                    child[row, column] = exponent
                    following = plain_expectimax(game, child, depth - 1, leaf, gamma, recipe).values()
                    paid = (float(reward) + 1 if following else -20) if recipe else float(reward)
                    q[action] += chance / len(empty) * (paid + gamma * max(following, default=0))
    return q


def assert_agrees(game, state, searched, *how):
    for board, q in zip(state.board, searched, strict=True):
        expected = plain_expectimax(game, board, *how)
        assert q[list(expected)] == pytest.approx(list(expected.values()), abs=1e-4)


@pytest.mark.parametrize(("size", "depth"), [(2, 4), (3, 2), (4, 1)])
def test_expectimax_agrees_with_a_plain_recursive_one(size, depth, monkeypatch):
    monkeypatch.setattr(module, "MAX_DEPTH", depth)
    game = Twenty48(size)
    state = random_states(game, 6)
    searched = module.expectimax(game, leaf_values, state, 10_000)
    assert_agrees(game, state, searched, depth, lambda board: leaf_values(game.state_of(board[None]))[0])


@pytest.mark.parametrize(
    ("preset", "changes", "gamma", "recipe"),
    [
        ("classic-2048", {}, 0.97, True),
        ("classic-2048", {"network__mirror": True, "learner__reward": "score", "learner__gamma": 0.5}, 0.5, False),
        ("tabular-2048", {"learner__reward": "recipe", "learner__gamma": 0.8}, 0.8, True),
        ("strong-2048", {"network__cells": ["01"]}, 1, False),
    ],
)
def test_an_agent_searches_with_its_own_reward_gamma_and_mirror(preset, changes, gamma, recipe, monkeypatch):
    monkeypatch.setattr(module, "MAX_DEPTH", 2)
    game, config = Twenty48(2), small_config(preset, game__size=2, **changes)
    agent, state = Agent(game, config, [SimpleNamespace(values=leaf_values)]), random_states(game, 12)

    def leaf(board):
        """In board.T up is left and right is down; a quarter turn to the left makes right up."""
        sides = [(board, [0, 1, 2, 3]), (board.T, [3, 2, 1, 0])]
        images = [(np.rot90(side, k), (np.array(moves) - k) % 4) for side, moves in sides for k in range(4)]
        images = images if changes.get("network__mirror") else images[:1]
        return np.mean([leaf_values(game.state_of(image[None]))[0, moves] for image, moves in images], axis=0)

    assert_agrees(game, state, replace(agent, search=1000).searched(state).values, 2, leaf, gamma, recipe)


@pytest.mark.parametrize("budget", [1, 50, 1000, 30_000])
def test_each_board_keeps_to_its_budget_and_is_searched_alike_in_any_batch(budget):
    game = Twenty48()
    state = random_states(game, 10)
    together = module.expectimax(game, leaf_values, state, budget)
    for n in range(len(state)):
        sizes = []
        alone = module.expectimax(
            game, lambda s, sizes=sizes: sizes.append(len(s)) or leaf_values(s), state[[n]], budget
        )
        assert sum(sizes) <= budget
        assert alone[0] == pytest.approx(together[n])
    assert module.expectimax(game, leaf_values, state[:0], budget).shape == (0, 4)


def test_a_long_search_beats_and_its_listener_can_stop_it():
    game, searched = Twenty48(), []

    def stop(share):
        raise KeyboardInterrupt

    with progress.listening(stop), pytest.raises(KeyboardInterrupt):
        module.expectimax(game, lambda s: searched.append(1) or leaf_values(s), random_states(game, 400), 50_000)
    assert 0 < len(searched) < 200


@pytest.mark.parametrize(
    ("late", "early"),
    [
        ([16384, 8192, 4096, 1024], [8192, 4096, 2048, 1024]),
        ([32768, 16384, 8192, 2048], [8192, 4096, 2048, 1024]),  # twice, and the second gap is below 2048
        ([32768, 512, 2, 2], [16384, 512, 2, 2]),
        ([16384, 4096, 2048, 4], [16384, 4096, 2048, 4]),  # not late yet
        ([16384, 8192, 4096, 2048, 1024, 512, 256, 128], [8192, 4096, 2048, 1024, 512, 256, 128, 64]),
        ([16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64], [16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64]),
    ],
)
def test_a_late_board_is_searched_with_its_largest_tiles_halved(late, early):
    game = Twenty48()
    state, expected = (game.parse(np.pad(tiles, (0, 16 - len(tiles))).reshape(1, 4, 4)) for tiles in (late, early))
    before = state.board.copy()
    np.testing.assert_array_equal(module.expectimax(game, leaf_values, state, 1), leaf_values(expected))
    np.testing.assert_array_equal(state.board, before)
    np.testing.assert_array_equal(game.downgraded(state).legal, state.legal)
