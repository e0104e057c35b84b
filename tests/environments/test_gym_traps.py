"""An environment gets its right score, or is stopped with the cause."""

from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.runs.games import load_game
from tests.environments.test_gym_as_written import TABLE

TRAPS = f"gym:{Path(__file__).with_name('trap_envs.py')}:"


def random_card(name, games=40):
    return dqn_games.evaluate("random", TRAPS + name, games=games)


@pytest.mark.parametrize(
    "name",
    [
        "MaskMethod",
        "masked_by_a_wrapper",
        "mask_under_a_wrapper",
        "MaskAttribute",
        "MaskInObservation",
        "LateMask",
        "ClearedAtTheEnd",
        "MaskInParts",
    ],
)
def test_a_forbidden_move_is_never_played(name):
    card = random_card(name)
    assert 1.5 < card["mean"] < 3.5 and card["best"] <= 5


def test_a_run_under_masks_learns_the_best_allowed_move():
    agent = dqn_games.train(TRAPS + "MaskMethod", run="run", settings=TABLE)
    assert dqn_games.evaluate(agent, games=20)["mean"] == 5


def test_a_run_remembers_a_mask_that_first_came_late():
    dqn_games.train(TRAPS + "LateMask", run="run", settings={**TABLE, "steps": 40})
    agent = dqn_games.load_agent("run", TRAPS + "LateMask")
    with pytest.raises(ValueError, match="learned under action masks"):
        agent.act([0])
    assert agent.act([0], legal=[[0, 1, 0]]).tolist() == [1]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("MaskByPart", "ambiguous"),
        ("Stuck", "forbids every action"),
        ("ListOfActions", "holds 1 for an allowed action"),
        ("reversed_mask", "its own mask forbids"),
        ("flattened_mask", "its own mask forbids"),
        ("Outside", r"holds [45], which is outside its space Discrete\(4\)"),
        ("Fractions", "dtype float32"),
        ("Negative", "holds -1, which is outside"),
        ("Spills", "holds 2, which is outside"),
        ("Half", "holds 1.5, which is outside"),
        ("Overflows", "holds 300, which is outside"),
        ("NestedFraction", "holds 0.5, which is outside"),
        ("ExtraKey", "has the keys 'x'"),
        ("normalized", "wrapper NormalizeObservation keeps running figures"),
        ("normalized_rewards", "wrapper NormalizeReward keeps"),
        ("centred", "wrapper Centred keeps"),
        ("novelty", "wrapper Novelty keeps"),
    ],
)
def test_what_would_give_a_wrong_score_is_stopped_with_its_cause(name, cause):
    with pytest.raises((ValueError, RuntimeError), match=cause):
        random_card(name)


def test_a_refused_environment_leaves_no_run(cli):
    cli("dqn-train", "--game", TRAPS + "normalized", "--run", "run").refused("keeps running figures")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("OwnChance", 5),
        ("SharedChance", 5),
        ("SystemChance", 5),
        ("BeyondItsBounds", 5),
        ("noisy", 1),
        ("frozen", 1),
        ("wrapped_lives", 500),
    ],
)
def test_a_sound_environment_is_not_refused(name, best):
    assert 0 < random_card(name)["mean"] < best


def test_another_game_than_the_one_played_is_not_drawn():
    game = load_game(TRAPS + "DrawnByOwnChance")
    with pytest.raises(RuntimeError, match="would show another game"):
        game.frame_of(game.start(1, np.random.default_rng(0)))


def test_a_number_beyond_a_float_box_reaches_the_network():
    assert load_game(TRAPS + "BeyondItsBounds").parse([{"x": [1.5]}]).board.tolist() == [[1.5]]


def test_an_environment_that_goes_on_where_it_was_trains_and_resumes():
    dqn_games.train(TRAPS + "Lives", run="run", settings={**TABLE, "steps": 40})
    assert dqn_games.train(TRAPS + "Lives", resume="run", settings={"steps": 80}).steps == 80


def test_games_that_look_alike_count_as_the_draws_that_they_are():
    def second_arm(seen):
        return np.ones(len(seen), int)

    card = dqn_games.evaluate(second_arm, TRAPS + "Slots", games=2000)
    low, high = card["interval"]
    assert card["distinct"] == 2000 and low < 0.45 < high
    assert (high - low) / 2 == pytest.approx(1.96 * (0.45 * 0.55 / 2000) ** 0.5, abs=0.001)
    assert dqn_games.evaluate(second_arm, TRAPS + "SameInEveryCopy", games=160)["distinct"] == 10
    assert dqn_games.evaluate(second_arm, TRAPS + "Corridor", games=20)["distinct"] == 1
