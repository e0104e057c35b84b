"""A run notices when its game has changed since it was trained."""

import json
from pathlib import Path

import pytest

import dqn_games
from dqn_games.own.checksums import PYTHON
from dqn_games.runs import config, fingerprint
from dqn_games.runs.fingerprint import check_fingerprint, take_fingerprint
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.games import load_game
from dqn_games.runs.identity import game_code_of
from tests.support import bits, save_as_format_1

RACE = """
import numpy as np
from dqn_games import Game, State

class Race(Game):
    players, actions, shape, cell_values = 2, 3, (2,), 20
    move_labels = ("one", "two", "three")

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 2), np.int8))

    def step(self, state, actions, rng):
        total, seat = state.board[:, TOTAL] + actions + 1, 1 - state.to_move
        after = self.state_of(np.stack([total, seat][:: 1 - 2 * TOTAL], axis=1).astype(np.int8))
        rewards = after.done[:, None] * np.where(np.arange(2) == seat[:, None], -1.0, 1.0) * SIGN
        return State(after.board, after.to_move, after.legal, rewards, after.done)

    def state_of(self, boards):
        done = boards[:, TOTAL] >= GOAL
        legal = np.repeat(~done[:, None], 3, axis=1)
        return State(boards, boards[:, 1 - TOTAL].astype(int) % 2, legal, np.zeros((len(boards), 2)), done)

    def encoders(self):
        return {"scaled": lambda: lambda boards: (boards / SCALE).astype(np.float32)}

TOTAL, GOAL, SIGN, SCALE = 0, 12, 1, 10
"""
GRID = """
import gymnasium, numpy as np

class Grid(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(-9, 9, (2,)), gymnasium.spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.place, self.moves = np.array([0, 0]), 0
        return self.seen(), {}

    def step(self, action):
        self.place = np.clip(self.place + [(0, 1), (1, 0), (0, -1), (-1, 0)][action], 0, [2, 3])
        self.moves += 1
        return self.seen(), -1.0, False, self.moves == 50, {}

    def seen(self):
        return self.place.astype(np.float32)
"""
POLE = """
import gymnasium, numpy as np

def pole():
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.gravity = 9.8
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen, env.observation_space)
"""
GAMES = {"race": (RACE, "game.py:Race"), "grid": (GRID, "gym:game.py:Grid"), "pole": (POLE, "gym:game.py:pole")}
REFUSED, NOTICED, UNCHANGED = "refused", "noticed", "unchanged"


@pytest.mark.parametrize(
    ("name", "old", "new", "verdict"),
    [
        ("race", "import numpy", "# a comment\nimport numpy", UNCHANGED),
        ("race", '"one", "two"', '"two", "one"', REFUSED),
        ("race", '"three"', '"four"', REFUSED),
        ("race", "= 0, 12, 1, 10", "= 0, 12, 1, 20", NOTICED),  # another encoding
        ("race", "= 0, 12, 1, 10", "= 0, 15, 1, 10", NOTICED),  # a longer race
        ("grid", "\n", "\r\n", UNCHANGED),
        ("grid", "Discrete(4)", "Discrete(3)", REFUSED),
        ("grid", "Box(-9, 9, (2,))", "Tuple([gymnasium.spaces.Box(-9, 9, ())] * 2)", REFUSED),
        ("grid", "self.place.astype", "self.place[::-1].astype", NOTICED),
        ("grid", "-1.0", "-2.0", NOTICED),
        ("pole", "seen: seen", "seen: -seen", NOTICED),
        ("pole", "9.8", "9.9", NOTICED),
    ],
)
def test_other_spaces_or_moves_are_refused_and_other_code_is_noticed(capsys, name, old, new, verdict):
    source, spelling = GAMES[name]
    changes = {"preset": "dqn", "network.encoder": "scaled", "network.convolutions": []} if name == "race" else {}
    Path("game.py").write_text(source)
    settings = config.for_game(game := load_game(spelling), None, changes)
    origin = {"python": PYTHON, "code": game_code_of(settings, game, {})}
    state = {"fingerprint": take_fingerprint(settings, game), "origin": origin}
    assert old in source
    Path("game.py").write_bytes(source.replace(old, new).encode())
    try:
        check_fingerprint("run", state, settings, load_game(spelling))
        found = NOTICED if "its code differs" in capsys.readouterr().err else UNCHANGED
    except ValueError as error:
        assert "has changed since run was trained" in str(error)
        found = REFUSED
    assert found == verdict


def test_play_resume_and_init_all_check_and_an_older_run_opens(cli):
    game, flags = ["--game", "game.py:Race"], ["--steps", 64, "--set", "eval.every=0"]
    Path("game.py").write_text(RACE)
    assert cli("dqn-train", *game, *flags, "--run", "run").code == 0
    Path("game.py").write_text(RACE.replace("= 0, 12", "= 0, 15"))
    assert "differs in GOAL" in cli("dqn-eval", "run", *game, "--games", 2, "--opponent", "random").err
    Path("game.py").write_text(RACE.replace('"one", "two"', '"two", "one"'))
    cli("dqn-eval", "run", *game).refused("another order")
    cli("dqn-train", *game, "--resume", "run").refused("another order")
    cli("dqn-train", *game, *flags, "--init", "run").refused("another order")

    def as_then(state):
        del state["fingerprint"], state["inherited_steps"], state["origin"]

    save_as_format_1("run", as_then)
    folder = RunFolder(Path("run"))
    assert "fingerprint" not in json.loads((folder.checkpoints()[0] / "manifest.json").read_text())["state"]
    assert dqn_games.load_agent("run", "game.py:Race").steps == bits("run")["step"]


@pytest.mark.parametrize("name", ["gym:CartPole-v1", pytest.param("openspiel:tic_tac_toe", marks=pytest.mark.slow)])
def test_another_version_of_a_games_library_is_noticed(capsys, monkeypatch, name):
    settings = config.for_game(game := load_game(name), None, {})
    state = {"fingerprint": take_fingerprint(settings, game), "origin": {}}
    check_fingerprint("run", state, settings, game)
    assert "has changed" not in capsys.readouterr().err
    monkeypatch.setattr(fingerprint.metadata, "version", lambda library: "99.0")
    check_fingerprint("run", state, settings, game)
    assert "is now 99.0" in capsys.readouterr().err


LIVES = """
import gymnasium
from gymnasium.spaces import Discrete

class Lives(gymnasium.Env):
    action_space, observation_space, place = Discrete(2), Discrete(15), 0

    def reset(self, seed=None, options=None):
        return self.place, {}

    def step(self, action):
        pay, self.place = 10.0 ** (self.place // 5), (self.place + 1) % 15
        return self.place, pay, self.place % 5 == 0, False, {}
"""


def test_a_game_whose_reset_goes_on_where_it_was_opens_and_resumes(cli):
    Path("lives.py").write_text(LIVES)
    game = ["--game", "gym:lives.py:Lives"]
    assert cli("dqn-train", *game, "--steps", 128, "--set", "eval.every=0", "--run", "run").code == 0
    for command in (["dqn-eval", "run", "--games", 2], ["dqn-train", "--resume", "run", "--steps", 256]):
        result = cli(*command, *game)
        assert result.code == 0 and "has changed" not in result.err
