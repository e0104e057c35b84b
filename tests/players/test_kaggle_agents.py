"""What kaggle-environments 1.33 calls and passes is in its agent.py and envs/connectx/connectx.json."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.own.user_code import member
from dqn_games.players.names import imports_code
from tests.support import played, random_states

AGENT = """\
def play(board, column):
    return board[column] == 0

def first_try(obs, config):
    return 99

def rightmost(o, c):
    free = [column for column in range(c.columns) if play(o.board, column)]
    o.board[:] = []  # Kaggle hands out a copy
    return free[-1]
"""


def test_an_agent_is_passed_what_kaggle_passes():
    seen = []
    game = ConnectFour(4, 5, 3)
    agent = dqn_games.load_agent(lambda obs, config: seen.append((obs, config)) or 3, game)
    assert agent.act(played(game, "112").board).tolist() == [3]
    ((obs, config),) = seen
    assert obs == {"board": [0] * 10 + [2, 0, 0, 0, 0, 1, 1, 0, 0, 0], "mark": 2, "step": 3, "remainingOverageTime": 60}
    assert (config.rows, config["columns"], config.get("inarow"), config.actTimeout) == (4, 5, 3, 2)
    assert type(copy.deepcopy(obs).board[0]) is int and not hasattr(obs, "absent")


def test_a_bare_file_means_its_last_function_here_and_in_a_process_of_its_own():
    Path("submission.py").write_text(
        AGENT.replace("(o, c)", "(obs, config)").replace("o.b", "obs.b").replace("c.c", "config.c")
    )
    assert dqn_games.load_agent("submission.py").act(np.zeros((2, 6, 7), int)).tolist() == [6, 6]
    Path("other.py").write_text(AGENT)
    result = dqn_games.tournament(["submission.py", "other.py:rightmost"], games=4)
    assert (result["matches"][0]["score"], result["faults"]) == (0.5, [])
    assert imports_code("submission.py")


@pytest.mark.parametrize(
    "last",
    [
        "def agent(obs, config, depth=3): return depth + 2",
        "def agent(obs): return obs.mark + 4",
        "def better(o, c): return c.columns - 2",
        "class Agent:\n def __call__(self, obs, config): return 5\nmine = Agent()\nDEPTH = abs(3)",
        "def make(n): return lambda obs, config: n\nmine = make(5)",
        "import functools\ndef fixed(obs, config, n=1): return n\nmine = functools.partial(fixed, n=5)",
    ],
)
def test_the_last_callable_plays_as_on_kaggle(last):
    Path("me.py").write_text(f"def random_agent(obs, config): return 0\n{last}")
    assert dqn_games.load_agent("me.py").act(np.zeros((1, 6, 7), int)).tolist() == [5]


def test_our_own_export_comes_back_in(cli):
    cli("dqn-export", "pretrained:strong", "--format", "kaggle", "-o", "ours.py")
    state = random_states(ConnectFour(), 4)
    agent = member(Path("ours.py"), "agent", "player")
    marks = (1 + state.to_move).tolist()
    direct = [agent({"board": b.ravel().tolist(), "mark": m}, {}) for b, m in zip(state.board, marks, strict=True)]
    assert dqn_games.load_agent("ours.py").act(state.board).tolist() == direct
    card = json.loads(cli("dqn-eval", "ours.py:agent", "--opponent", "random", "--games", 2, "--json").out)
    assert card["matches"][0]["wins"] == 2


def test_an_agent_for_connectx_plays_no_other_game_and_its_errors_have_their_place():
    with pytest.raises(ValueError, match="Kaggle's agents for connect4"):
        dqn_games.load_agent(lambda obs, config: 0, "2048")
    with pytest.raises(ValueError, match=r"<lambda>, line \d+: AttributeError"):
        dqn_games.load_agent(lambda obs, config: obs.grid).act(np.zeros((1, 6, 7), int))
