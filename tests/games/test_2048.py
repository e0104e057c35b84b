import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dqn_games.games.twenty48.rules import Twenty48, recipe_reward
from dqn_games.games.twenty48.slides import TILES
from dqn_games.support.arrays import random_choice
from tests.support import random_states

GAME = Twenty48()
UP, RIGHT, DOWN, LEFT = range(4)


def plain_slide(row):
    tiles, result, gained = [tile for tile in row if tile], [], 0
    while tiles:
        tile = tiles.pop(0)
        if tiles and tiles[0] == tile < 65_536:
            tile += tiles.pop(0)
            gained += tile
        result.append(tile)
    return result + [0] * (len(row) - len(result)), gained


@pytest.mark.parametrize("size", [2, 3, 4])
def test_every_row_slides_as_plain_python_does_in_every_direction(size):
    game, rows = Twenty48(size), list(itertools.product(TILES.tolist(), repeat=size))
    slid, gains = map(np.array, zip(*map(plain_slide, rows), strict=True))
    boards = np.zeros((len(rows), size, size), int)
    boards[:, 0] = rows
    for turns, action in enumerate([LEFT, DOWN, RIGHT, UP]):
        state = game.parse(np.rot90(boards, turns, axes=(1, 2)))
        after, gained, moved = (array[:, action] for array in game.afterstates(state.board))
        assert np.array_equal(np.rot90(TILES[after], -turns, axes=(1, 2))[:, 0], slid)
        assert np.array_equal(gained, gains)
        assert np.array_equal(moved, (slid != rows).any(axis=1))
        assert np.array_equal(state.legal[:, action], moved)


def test_spawns_are_uniform_over_the_cells_empty_after_the_slide():
    state = GAME.parse([[[0, 0, 2, 2], [8, 16, 32, 64], [0, 8, 0, 0], [8, 16, 32, 64]]] * 60_000)
    spawned = GAME.step(state, np.full(len(state), LEFT), np.random.default_rng(0)).board
    spawned = spawned - GAME.afterstates(state.board[:1])[0][0, LEFT]
    shares = np.zeros((4, 4))
    shares[[0, 2], 1:] = 1 / 6
    assert (spawned > 0).mean(axis=0) == pytest.approx(shares, abs=0.006)
    assert (spawned == 2).sum() / len(state) == pytest.approx(0.1, abs=0.005)


@given(st.integers(0, 2**32), st.integers(2, 4))
def test_the_score_follows_from_the_tiles_and_the_fours_spawned(seed, size):
    game, rng = Twenty48(size), np.random.default_rng(seed)
    state = game.start(1, rng)
    score, fours = 0, (state.board == 2).sum()
    while not state.done[0]:
        after = game.step(state, random_choice(state.legal, rng), rng)
        fours += TILES[after.board].sum() - TILES[state.board].sum() == 4
        score, state = score + after.rewards[0, 0], after
    assert score == (TILES[state.board] * (state.board - 1)).sum() - 4 * fours


def test_the_recipes_rewards():
    game = Twenty48(2)
    before = game.parse([[[2, 2], [0, 0]], [[0, 2], [0, 0]], [[2, 0], [0, 0]], [[0, 8], [16, 32]]])
    after = game.step(before, np.full(4, LEFT), np.random.default_rng(0))
    assert recipe_reward(before, after)[:, 0].tolist() == [4 + 1, 1, -5, -20]
    assert after.rewards[:, 0].tolist() == [4, 0, 0, 0]
    assert 2 ** game.shapings()["log"](before, after)[:, 0] == pytest.approx([5, 1, 1, 1])
    assert np.array_equal(after.board[2], before.board[2])


def test_the_recipes_observation():
    tiles = np.array([[[0, 2], [2048, 65_536]]])
    game = Twenty48(2)
    assert game.encoders()["log_tiles"]()(game.parse(tiles).board)[..., 0] == pytest.approx(np.log(tiles + 1) / 16)


def test_a_symmetry_maps_moves_to_moves():
    boards = random_states(GAME, 50).board
    assert len({tuple(symmetry.cells) for symmetry in GAME.symmetries} - {tuple(range(16))}) == 7
    for symmetry, action in itertools.product(GAME.symmetries, range(4)):
        moved_image = GAME.afterstates(symmetry.image(boards))[0][:, action]
        assert np.array_equal(moved_image, symmetry.image(GAME.afterstates(boards)[0][:, symmetry.actions[action]]))


def test_baselines():
    state = GAME.parse([[[2, 0, 8, 0], [2, 0, 0, 0], [0, 0, 0, 0], [4, 4, 0, 0]], [[2, 0, 0, 0]] + [[0] * 4] * 3])
    rng = np.random.default_rng(0)
    assert GAME.baselines()["greedy"]().choose(state, rng)[0] in (LEFT, RIGHT)
    assert GAME.baselines()["corner"]().choose(state, rng).tolist() == [LEFT, DOWN]
