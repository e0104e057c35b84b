import numpy as np
import pytest

from dqn_games.games.connect4.analysis import AlphaBeta
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.moves import children
from tests.support import played, random_states

GAME = ConnectFour()
RNG = np.random.default_rng(0)


def distinct_positions(game, plies):
    state = game.start(1, RNG)
    for _ in range(plies):
        state = children(game, state, RNG)[2]
        state = state[np.unique(game.table_index()[1](state.board), return_index=True)[1]]
        yield state


def test_position_counts_are_those_of_oeis_a212693():
    states = list(distinct_positions(GAME, 8))
    assert [len(state) for state in states] == [7, 49, 238, 1120, 4263, 16422, 54859, 184275]
    assert [state.done.sum() for state in states[5:]] == [0, 728, 1892]


def test_sequences_of_seven_moves():
    state = GAME.start(1, RNG)
    for _ in range(6):
        state = children(GAME, state, RNG)[2]
    assert state.legal.sum() == 823_536


def test_the_4x4_board_has_tromps_count():
    assert 1 + sum(map(len, distinct_positions(ConnectFour(4, 4), 16))) == 161_029


@pytest.mark.parametrize(
    ("moves", "rewards"),
    [("1212121", [1, -1]), ("1122335", [0, 0]), ("717273" + "64", [-1, 1]), ("12233434474", [1, -1])],
)
def test_four_in_a_line_pays_both_seats(moves, rewards):
    state = played(GAME, moves)
    assert state.rewards.tolist() == [rewards]
    assert state.done[0] == any(rewards)


def test_a_full_column_cannot_be_played():
    with pytest.raises(ValueError, match="cannot be played"):
        played(GAME, "1111111")


def test_threat_planes_on_a_diagram():
    """X to move, with X X X on the bottom row: both ends complete four, and no O line is that long."""
    (planes,) = GAME.encoders()["threats"]()(played(GAME, "223347").board)
    assert np.argwhere(planes[..., 0]).tolist() == [[5, 1], [5, 2], [5, 3]]
    assert np.argwhere(planes[..., 3:7]).tolist() == [[5, 0, 1], [5, 4, 1]]
    assert np.argwhere(planes[..., 2]).tolist() == [[3, 1], [3, 2], [4, 3], [4, 6], [5, 0], [5, 4], [5, 5]]


def plain_negamax(state, depth):
    """Each move's value, with no pruning."""
    parents, actions, after = children(GAME, state, RNG)[:3]
    values = np.where(after.rewards.any(axis=1), depth, 0.0)
    if depth > 1:
        values[~after.done] = -plain_negamax(after[~after.done], depth - 1).max(axis=1)
    table = np.full(state.legal.shape, -np.inf)
    table[parents, actions] = values
    return table


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_negamax_picks_among_exactly_the_best_moves(depth):
    state = random_states(GAME, 60)
    values = plain_negamax(state, depth)
    chosen = np.zeros_like(state.legal)
    for _ in range(70):
        chosen[np.arange(len(state)), AlphaBeta(4, depth).choose(state, RNG)] = True
    assert np.array_equal(chosen, values == values.max(axis=1, keepdims=True))


@pytest.mark.parametrize("connect", [3, 5, 6])
def test_other_lengths_of_line_agree_with_a_plain_scan(connect):
    game = ConnectFour(6, 8, connect)
    state = random_states(game, 300)
    moves = children(game, state, RNG)

    def has_line(board, disc):
        diagonals = [side.diagonal(k) for side in (board, board[::-1]) for k in range(-5, 8)]
        return any(str(disc) * connect in "".join(map(str, line)) for line in [*board, *board.T, *diagonals])

    wins = np.array([has_line(b, 2 - seat) for b, seat in zip(moves.after.board, moves.after.to_move, strict=True)])
    assert wins.any() and np.array_equal(moves.rewards > 0, wins)
    planes = game.encoders()["threats"]()(state.board)
    marked = (planes[..., 2] * planes[..., 3:5].sum(axis=-1)).any(axis=1)
    assert np.array_equal(marked[moves.parents, moves.actions], wins)
    can_win = np.flatnonzero(marked.any(axis=1))
    assert marked[can_win, AlphaBeta(connect, 2).choose(state[can_win], RNG)].all()
