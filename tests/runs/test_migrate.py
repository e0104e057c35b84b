"""Config files, and learners of one's own, from before format 2."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.runs import checkpoint
from dqn_games.runs.config import for_game, from_preset
from dqn_games.runs.games import load_game
from tests.small_games import Corridor
from tests.support import ROOT, bits, save_as_format_1, stopped_at

STORED_CONFIGS = sorted(
    [*ROOT.glob("tests/stored/*/*/config.toml"), *ROOT.glob("checkpoints/pretrained/*/config.toml")]
)
SMALL = {"steps": 128, "parallel_games": 8, "network.dense": [], "learner.batch_size": 8, "eval.every": 0}
SMALL |= {"learner.moves_per_update": 8, "learner.learning_starts": 0}


@pytest.mark.parametrize("path", STORED_CONFIGS, ids=lambda path: "-".join(path.parts[-3:-1]))
def test_a_complete_config_of_any_release_gives_the_settings_of_its_run(path):
    stored = checkpoint.config_of(checkpoint.read_manifest(next(path.parent.glob("step-*")))).flat()
    opened = for_game(None, path, {}).flat()
    # A new run finds no symmetries by itself, and is strict with a learner of one's own.
    assert {key for key in stored if opened[key] != stored[key]} <= {"game.symmetries", "learner.strict"}


def test_a_partial_config_may_name_old_kinds_and_keys():
    Path("mine.toml").write_text(
        'preset = "strong"\ngame = "connect4"\n[learner]\nkind = "full_width"\nfull_width = false'
    )
    assert for_game(None, Path("mine.toml"), {}) == from_preset("connect4", "strong", {"learner.every_move": False})
    Path("mine.toml").write_text(
        'preset = "rainbow"\ngame = "connect4"\n[learner]\nkind = "replay"\nboth_seats = false'
    )
    assert not for_game(None, Path("mine.toml"), {}).learner.stop_at_exploring


def test_the_old_kinds_still_choose_the_method_of_strong():
    game = load_game(f"{ROOT}/tests/stored/87f5707/code/plain_classes.py:Corner")
    assert for_game(game, None, {"learner.kind": "lookahead"}).network.kind == "layers"
    assert for_game(game, None, {"learner.kind": "cells"}).network.kind == "grid"


def test_a_newer_format_is_refused(cli):
    dqn_games.train(Corridor(), "dqn", "run", SMALL)
    for file in Path("run").glob("step-*/manifest.json"):
        file.write_text(json.dumps({"format": checkpoint.FORMAT + 1}))
    cli("dqn-eval", "run").refused("format 3", "upgrade")


@dataclasses.dataclass
class Loose(dqn_games.DQN):
    """Release 87f5707 ignored its setting, and gave its target the first ε as a Python number."""

    bonus: float = 1.0

    def reward(self, before, actions, after):
        return np.full_like(after.rewards, self.bonus)

    def target(self, batch, online, frozen):
        return batch.reward if self.epsilon > 0.99 else 2 * batch.reward


def test_an_older_run_of_ones_own_learner_goes_on_as_it_began():
    with pytest.raises(ValueError, match="tensors"):
        dqn_games.train(Corridor(), "dqn", "new", SMALL, learner=Loose)

    # This class of the same name says outright what that release made of the other.
    paying_one = {"reward": lambda self, before, actions, after: np.ones_like(after.rewards)}
    as_it_ran = type("Loose", (dqn_games.DQN,), {**paying_one, "target": lambda self, batch, *networks: batch.reward})
    dqn_games.train(Corridor(), "dqn", "whole", SMALL, learner=as_it_ran)
    with stopped_at(64):
        dqn_games.train(Corridor(), "dqn", "old", SMALL, learner=as_it_ran)

    def as_then(state):
        del state["config"]["learner"]["strict"], state["origin"]
        state["config"]["own"]["bonus"] = 3.0

    save_as_format_1("old", as_then)
    dqn_games.train(Corridor(), resume="old", learner=Loose)
    assert bits("old")["agents"]["0"]["q"] == bits("whole")["agents"]["0"]["q"]
