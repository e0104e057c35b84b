import numpy as np
import pytest

from dqn_games.games.checker import check_game
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from tests.support import ROOT, random_states

EXAMPLE = ROOT / "examples" / "tic_tac_toe.py"
GAMES = [
    ConnectFour(),
    ConnectFour(4, 4),
    ConnectFour(5, 9, 5),
    ConnectFour(4, 4, 3),
    Twenty48(2),
    Twenty48(3),
    Twenty48(),
]
GAMES.append(load_game(f"{EXAMPLE}:TicTacToe"))


@pytest.mark.parametrize("game", GAMES, ids=lambda game: f"{game.name}{game.shape}")
def test_every_game_keeps_the_contract(game):
    check_game(game)
    state = random_states(game, 50)
    rows, index = game.table_index()
    if rows < 2**62:
        assert len(np.unique(index(state.board))) == len(np.unique(state.board, axis=0))
        assert index(state.board).min() >= 0 and index(state.board).max() < rows
    assert game.state_of(state.board[:0]).legal.shape == (0, game.actions)


@pytest.mark.parametrize(
    ("right", "wrong", "explanation"),
    [
        ("state.board.copy()", "state.board", "changed the state it was given"),
        (" & ~done[:, None]", "", "legal move in a finished game"),
        (" | (cells != 0).all(axis=1)", "", "no legal move but not `done`"),
        ("x_reward, -x_reward", "x_reward, x_reward", "add up to zero"),
        ("axis=1) % 2", "axis=1) % 2 + 1", "count seats from 0"),
        ("actions = 9", "actions = 8", r"`legal` from start has shape \(32, 9\); expected \(32, 8\)"),
        ("cell_values = 3", "", "must set `cell_values`"),
        ("cell_values = 3", "cell_values = 2", "outside 0 to 1"),
        ("np.int8", "float", "must hold signed integers"),
        ("done=done", "done=list(done)", "must be a NumPy array"),
        ("actions % 3]", "np.random.randint(3, size=len(boards))]", "take all chance from `rng`"),
        ("def state_of", "def state_off", "abstract"),
        ("actions // 3", "actions // row", r"line \d+: NameError"),
        ("players = 2", "players = = 2", "SyntaxError"),
        ("class TicTacToe", "class TicTacTwo", "did you mean 'TicTacTwo'"),
    ],
)
def test_the_checker_explains_a_breach(tmp_path, right, wrong, explanation):
    (tmp_path / "mine.py").write_text(EXAMPLE.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=explanation):
        load_game("mine.py:TicTacToe")
