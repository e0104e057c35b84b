from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import dqn_games
from dqn_games.evaluation.balance import balance, balance_lines
from dqn_games.players.agent import Agent
from dqn_games.players.baselines import RandomPlayer, default_matches
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game
from dqn_games.support import progress
from dqn_games.support.errors import InputError
from tests.solving import solve
from tests.support import ROOT

TIC_TAC_TOE = f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"


def test_perfect_play_finds_tic_tac_toe_drawn_in_many_ways():
    game = load_game(TIC_TAC_TOE)
    states, exact = solve(game)
    known = dict(zip(map(bytes, states.board.astype(np.int8)), np.nan_to_num(exact), strict=True))
    q = SimpleNamespace(values=lambda state: np.array([known[bytes(b)] for b in state.board.astype(np.int8)]))
    agent = replace(Agent(game, for_game(game, None, {}), [q]), name="perfect")
    found = balance(game, agent, 40, [], np.random.default_rng(0))
    assert (found["first"], found["draws"], found["second"], found["too_weak"]) == (0, 1, 0, False)
    assert found["distinct"] > 30
    assert found["board"]["scores"] == [[0.5] * 3] * 3
    assert "the game is a draw" in "\n".join(balance_lines(found))


def test_random_play_is_too_weak_to_count(cli):
    """Random play favours the first seat at tic-tac-toe, which is not the truth about the game."""
    outcome = cli("dqn-eval", "random", "--game", TIC_TAC_TOE, "--balance", "--games", 20, "--opponent", "random")
    assert "too weak to show whether the game is fair" in outcome.out
    assert "favours" not in outcome.out


def test_progress_never_goes_back():
    game, shares = load_game(TIC_TAC_TOE), []
    with progress.listening(shares.append):
        balance(game, RandomPlayer(), 10, [], np.random.default_rng(0))
    shares = [round(share, 6) for share in shares if share is not None]
    assert shares == sorted(shares)


def test_the_first_moves_of_pieces_are_explained():
    """Each of the three pawns has one first move, and the king has three."""
    for name, explained in (("Pawns", False), ("Kings", True)):
        game = load_game(f"{ROOT}/tests/games/plain_games.py:{name}")
        game.card_ladder = ["random"]
        found = balance(game, RandomPlayer(), 10, [], np.random.default_rng(0))
        text = "\n".join(balance_lines(found))
        assert ("the best of the moves that start there" in text) == explained
        assert "uncertain by up to ±0." in text


def test_one_player_has_no_balance():
    with pytest.raises(InputError, match="has one player"):
        dqn_games.evaluate("random", "2048", balance=True)


@pytest.mark.slow
def test_connect_fours_best_opening_is_the_centre():
    found = dqn_games.evaluate("pretrained", "connect4", "random", 100, balance=True)["balance"]
    assert max(found["openings"], key=lambda opening: opening["score"])["move"] == "4"
    assert found["first"] > found["second"]


def test_slow_rules_get_a_cheaper_ladder():
    game = load_game(f"{ROOT}/tests/games/plain_games.py:Hex4")
    assert default_matches(game, 20) == [("random", 20), ("mcts:100", 20), ("negamax:2", 20)]
    game.step_cost, game.playout_cost = 100 * game.step_cost, 100 * game.playout_cost
    assert default_matches(game, 200)[0] == ("random", 200)
    assert [name for name, _ in default_matches(game, 200)][-1] == "negamax:1"
