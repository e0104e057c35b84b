import numpy as np
import pytest

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.players.baselines import Negamax, default_matches, make_baseline
from dqn_games.players.search.tree import tree_search
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from tests.small_games import Bet, Boxes, Duel, Loot, ShortPig, Temptation
from tests.solving import perfect, solve
from tests.support import ROOT, played, random_states

GAME = ConnectFour()
TIC_TAC_TOE = load_game(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe")
SOLVED = [Bet(), Loot(), Duel(), Temptation(), Boxes(), ShortPig(), TIC_TAC_TOE]
RNG = np.random.default_rng(0)


def knows_nothing(state):
    return np.zeros(state.legal.shape, np.float32)


def some_solved(game, count=40):
    state, exact = solve(game)
    rows = np.random.default_rng(0).permutation(len(state))[:count]
    return state[rows], exact[rows]


def losses(exact, actions):
    return np.nanmax(exact, axis=1) - exact[np.arange(len(exact)), actions]


@pytest.mark.parametrize(
    ("moves", "best"),
    [
        ("121212", {1}),  # win now, rather than block
        ("12121", {1}),  # block
        ("3344", {2, 5}),  # an open three: a win in three plies
        ("445", {3, 6}),  # the only ways to stop an open three
    ],
)
def test_tree_search_finds_forced_lines_with_a_network_that_knows_nothing(moves, best):
    assert tree_search(GAME, knows_nothing, played(GAME, moves), 2000).best[0] + 1 in best


def test_a_proof_comes_with_its_length_and_its_line():
    found = tree_search(GAME, knows_nothing, played(GAME, "3344"), 2000, lines=True)
    (best,) = found.best
    assert (found.proofs[0, best], found.plies[0, best]) == (1, 3)
    assert played(GAME, "3344" + "".join(str(a + 1) for a in found.lines[0][best])).rewards.tolist() == [[1, -1]]


def test_tree_search_takes_every_forced_win_within_three_plies():
    from tests.games.test_connect4 import plain_negamax

    state = random_states(GAME, 300)
    state = state[plain_negamax(state, 3).max(axis=1) > 0]
    chosen = tree_search(GAME, knows_nothing, state, 600).best
    assert len(state) > 50
    assert (plain_negamax(state, 3)[np.arange(len(state)), chosen] > 0).all()


@pytest.mark.parametrize("budget", [1, 2, 7, 100])
def test_tree_search_keeps_to_its_budget_and_to_legal_moves(budget):
    state, sizes = random_states(GAME, 40), []

    def values(leaves):
        sizes.append(len(leaves))
        return np.cos(leaves.board.sum(axis=1) + np.arange(7), dtype=np.float32)

    together = tree_search(GAME, values, state, budget)
    assert sum(sizes) <= budget * len(state)
    assert state.legal[np.arange(40), together.best].all()
    assert np.array_equal(tree_search(GAME, values, state[3:4], budget).values, together.values[3:4], equal_nan=True)
    assert tree_search(GAME, values, state[:0], budget).best.shape == (0,)


def test_a_position_that_two_lines_reach_is_evaluated_once():
    seen = []

    def below(leaves):
        seen.extend(map(bytes, leaves.board))
        return knows_nothing(leaves)

    found = tree_search(TIC_TAC_TOE, knows_nothing, TIC_TAC_TOE.start(1, RNG), 12_000, below=below)
    assert len(set(seen)) == len(seen) < 4520 < found.visits.sum()  # the game has 4,520 unfinished positions


@pytest.mark.parametrize("game", SOLVED, ids=lambda game: game.name)
def test_with_a_network_that_knows_nothing_search_approaches_the_exact_values(game):
    state, exact = some_solved(game, 120)
    short, long = (tree_search(game, knows_nothing, state, budget) for budget in (2, 1000))
    best, stake = np.nanmax(exact, axis=1), np.nanmax(np.abs(exact))
    at_first, at_last = (
        np.abs(best - found.values[np.arange(len(state)), found.best]).mean() for found in (short, long)
    )
    assert at_last <= max(0.03, at_first / 2)
    assert losses(exact, long.best).mean() < 0.06 * stake
    proven = ~np.isnan(long.proofs)
    assert long.proofs[proven] == pytest.approx(exact[proven])


@pytest.mark.parametrize("game", SOLVED, ids=lambda game: game.name)
def test_search_never_spoils_a_perfect_network(game):
    (state, exact), values = some_solved(game), perfect(game)
    sampling_error = 0.01 if isinstance(game, ShortPig) else 1e-6
    for budget in (10, 200):
        assert losses(exact, tree_search(game, values, state, budget).best).mean() < sampling_error


def test_a_tree_that_holds_the_whole_game_proves_its_exact_value():
    state, exact = some_solved(Boxes(), 100)
    near = state.legal.sum(axis=1) <= 4
    found = tree_search(Boxes(), knows_nothing, state[near], 1000)
    assert near.sum() > 5 and np.array_equal(found.proofs, exact[near], equal_nan=True)


def test_a_lucky_outcome_is_no_proof():
    state, _ = solve(Bet())
    found = tree_search(Bet(), knows_nothing, state[np.full(50, 2)], 200)
    assert np.isnan(found.proofs).all() and (found.best == 0).all()


@pytest.mark.parametrize("game", [Loot(), Duel(), Temptation(), Boxes(), TIC_TAC_TOE], ids=lambda game: game.name)
def test_negamax_to_the_end_of_any_game_is_exact(game):
    state, exact = some_solved(game, 200)
    near = state.legal.sum(axis=1) <= 5
    q = Negamax(game, 5).values(state[near], 5, RNG)
    assert q[state.legal[near]] == pytest.approx(exact[near][state.legal[near]], abs=1e-4)


@pytest.mark.parametrize("game", [Bet(), Loot(), Boxes(), TIC_TAC_TOE], ids=lambda game: game.name)
def test_mcts_plays_better_with_more_playouts(game):
    state, exact = some_solved(game)
    state, exact = state[np.arange(40) % len(state)], exact[np.arange(40) % len(state)]
    few, many = (losses(exact, make_baseline(f"mcts:{n}", game).choose(state, RNG)).mean() for n in (1, 200))
    assert many < few / 2


def test_the_ladder_suits_the_game():
    assert [name for name, _ in default_matches(Boxes(), 200)] == ["random", "mcts:100", "negamax:2"]
    assert [name for name, _ in default_matches(Bet(), 200)] == ["random", "mcts:100"]
    with pytest.raises(InputError, match="no chance"):
        make_baseline("negamax:2", Bet())
    with pytest.raises(InputError, match="1 to 8 plies"):
        make_baseline("negamax:12", Boxes())
