"""The means of an episode's last `info`, and `--epsilon`, against environments whose answers are known."""

import csv
import enum
import json
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.environments.infos import numbers_in
from dqn_games.evaluation.info import info_figures

DOORS = """
import gymnasium, numpy as np

class Doors(gymnasium.Env):
    '''Door 0 pays 1. Door 3 is forbidden. Every episode is cut short after two steps.'''
    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.steps = 0
        self.info = getattr(self, "info", {})
        self.info.clear()
        self.info["action_mask"] = np.array([1, 1, 1, 0], np.int8)
        return 0, self.info

    def step(self, action):
        assert action != 3
        self.steps += 1
        paid = self.steps == 2 and action == 0
        self.info.update(is_success=np.bool_(paid), stats={"steps": np.int8(self.steps)}, mood="calm")
        if paid:
            self.info["prize"] = 7
        return self.steps, float(paid), False, self.steps == 2, self.info
"""
GAME = "gym:doors.py:Doors"


@pytest.fixture(autouse=True)
def _doors(_in_an_empty_folder_with_no_display):
    Path("doors.py").write_text(DOORS)


def first_door(observations):
    return np.zeros(len(observations), int)


def test_a_card_has_the_mean_of_each_number_for_the_agent_and_the_baselines():
    card = dqn_games.evaluate(first_door, GAME, games=300)
    assert card["info"] == {"is_success": 1, "stats.steps": 2, "prize": 7}
    assert card["info_left_out"] == ["action_mask", "mood"]
    (random,) = card["baselines"]
    assert random["info"]["is_success"] == random["mean"] == pytest.approx(1 / 3, abs=0.08)
    successes = round(300 * random["mean"])
    assert random["info_games"] == {"is_success": 300, "stats.steps": 300, "prize": successes}
    assert f"7 (in {successes} of 300 games)" in str(card) and "action_mask, mood" in str(card)
    assert "info" not in dqn_games.evaluate("random", "2048", games=2)


def test_only_finite_numbers_are_averaged():
    class Cause(enum.IntEnum):
        CRASH = 3

    infos = [
        {"x": 1, "one": np.array([2.0]), "many": [1, 2], "never": np.nan, "cause": Cause.CRASH, "text": "5", 1: 1},
        {"x": np.nan, "one": np.float32(4), "many": np.ones(2), "never": np.inf, "a": {"b": {"c": True}}},
        {"x": "many", "one": None, "a.b.c": 0, "a": {"b": {"c": 1}}},
        {"x": np.uint8(2)},
        None,
    ]
    figures = json.loads(json.dumps(info_figures([numbers_in(info) for info in infos]), allow_nan=False))
    assert figures["info"] == {"x": 1.5, "one": 3, "1": 1, "a.b.c": 1}
    assert figures["info_games"] == {"x": 2, "one": 2, "1": 1, "a.b.c": 1}
    assert figures["info_left_out"] == ["many", "never", "cause", "text"]


@pytest.mark.slow
def test_a_comparison_pools_the_episodes_of_its_seeds(cli):
    for seed in (0, 1):
        settings = {"steps": 8, "parallel_games": 4, "eval.every": 0, "learner.learning_starts": 99, "seed": seed}
        dqn_games.train(GAME, run=f"run{seed}", settings=settings)
    flags = ["run0", "run1", "--game", GAME, "--games", 30, "--epsilon", 0.9]
    result = json.loads(cli("dqn-eval", *flags, "--json", "-o", "scores.csv").out)
    (group,) = result["groups"]
    assert group["info"]["is_success"] == pytest.approx(group["mean"])
    assert group["info_games"]["prize"] == round(60 * group["mean"])
    (row,) = csv.DictReader(Path("scores.csv").read_text().splitlines())
    assert float(row["info.is_success"]) == pytest.approx(group["mean"])
    table = cli("dqn-eval", *flags).out
    assert "is_success" in table and "of 60 games" in table and "epsilon 0.9" in table


@pytest.mark.parametrize("epsilon", [0, 0.3, 1])
def test_epsilon_is_the_share_of_random_legal_moves_and_only_the_agents(epsilon):
    card = dqn_games.evaluate(first_door, GAME, opponents=first_door, games=1000, epsilon=epsilon)
    assert card["mean"] == pytest.approx(1 - epsilon * 2 / 3, abs=0.05)
    assert card["baselines"][0]["mean"] == 1
    assert card["epsilon"] == epsilon and ("random moves" in str(card)) == (epsilon > 0)


def test_epsilon_weakens_a_player_of_a_board_game_and_a_bad_one_is_refused(cli):
    flags = ["dqn-eval", "negamax:2", "--opponent", "random", "--games", 400]
    (match,) = json.loads(cli(*flags, "--epsilon", 1, "--json").out)["matches"]
    assert match["score"] == pytest.approx(0.5, abs=0.08)
    for bad in ("-0.1", "5", "nan"):
        cli(*flags, "--epsilon", bad).refused("from 0 to 1")
    cli(*flags, "--epsilon", 0.1, "--balance").refused("--balance")
    with pytest.raises(ValueError, match="from 0 to 1"):
        dqn_games.evaluate("random", epsilon="0.1")
