"""A run notices when its game has changed since it was trained."""

import json
from pathlib import Path

import pytest

import dqn_games
from dqn_games.games.names import load_game
from dqn_games.runs import checkpoint, config
from dqn_games.runs.fingerprint import check_fingerprint, take_fingerprint
from dqn_games.runs.folder import RunFolder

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
        ("race", "= 0, 12, 1, 10", "= 1, 12, 1, 10", REFUSED),  # the cells change places
        ("race", "= 0, 12, 1, 10", "= 0, 12, 1, 20", REFUSED),  # another encoding
        ("race", "= 0, 12, 1, 10", "= 0, 15, 1, 20", REFUSED),  # and another rule as well
        ("race", '"one", "two"', '"two", "one"', REFUSED),
        ("race", "= 0, 12, 1, 10", "= 0, 15, 1, 10", NOTICED),  # a longer race
        ("race", "= 0, 12, 1, 10", "= 0, 12, -1, 10", NOTICED),  # the last mover loses
        ("grid", "self.place.astype", "self.place[::-1].astype", REFUSED),
        ("grid", "Discrete(4)", "Discrete(3)", REFUSED),
        ("grid", "[2, 3]", "[4, 3]", NOTICED),
        ("grid", "-1.0", "-2.0", NOTICED),
        ("pole", "seen: seen", "seen: seen * np.float32(1.0000001)", UNCHANGED),
        ("pole", "seen: seen", "seen: -seen", REFUSED),
        ("pole", "9.8", "9.9", NOTICED),
    ],
)
def test_a_changed_input_is_refused_and_a_changed_rule_is_noticed(capsys, name, old, new, verdict):
    source, spelling = GAMES[name]
    changes = {"preset": "dqn", "network.encoder": "scaled", "network.convolutions": []} if name == "race" else {}
    Path("game.py").write_text(source)
    settings = config.for_game(game := load_game(spelling), None, changes)
    fingerprint = take_fingerprint(settings, game)
    assert old in source
    Path("game.py").write_text(source.replace(old, new))
    try:
        check_fingerprint("run", fingerprint, settings, load_game(spelling))
        found = NOTICED if "learned the old rules" in capsys.readouterr().err else UNCHANGED
    except ValueError as error:
        assert "has changed since run was trained" in str(error)
        found = REFUSED
    assert found == verdict


def test_play_resume_and_init_all_check_and_an_older_run_opens(cli):
    game, flags = ["--game", "game.py:Race"], ["--steps", 64, "--set", "eval.every=0"]
    Path("game.py").write_text(RACE)
    assert cli("dqn-train", *game, *flags, "--run", "run").code == 0
    Path("game.py").write_text(RACE.replace("= 0, 12", "= 0, 15"))
    assert "learned the old rules" in cli("dqn-eval", "run", *game, "--games", 2, "--opponent", "random").err
    Path("game.py").write_text(RACE.replace("= 0, 12", "= 1, 12"))
    cli("dqn-eval", "run", *game).refused("other numbers")
    cli("dqn-train", *game, "--resume", "run").refused("other numbers")
    cli("dqn-train", *game, *flags, "--init", "run").refused("other numbers")

    folder = RunFolder(Path("run"))
    state = folder.read(checkpoint.load)
    del state["fingerprint"], state["inherited_steps"]
    folder.save(state, keep=2)
    assert "fingerprint" not in json.loads((folder.checkpoints()[0] / "manifest.json").read_text())["state"]
    assert dqn_games.load_agent("run", "game.py:Race").steps == state["step"]


@pytest.mark.slow
def test_an_openspiel_tensor_that_changes_its_meaning_is_refused():
    game = load_game("openspiel:connect_four")
    settings = config.for_game(game, None, {})
    fingerprint = take_fingerprint(settings, game)
    check_fingerprint("run", fingerprint, settings, load_game("openspiel:connect_four"))
    with pytest.raises(ValueError, match="other numbers"):
        check_fingerprint("run", fingerprint, settings, load_game("openspiel:connect_four(egocentric_obs_tensor=True)"))
