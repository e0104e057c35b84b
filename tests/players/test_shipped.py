"""Each shipped agent plays as well as its card says: neither worse, nor better as another agent would."""

import json
import math

import numpy as np
import pytest

import dqn_games
from dqn_games.evaluation.rollout import play_games
from dqn_games.players.baselines import make_baseline
from dqn_games.support.files import PRETRAINED

STANDARD_ERRORS = 3


def opened(game, preset):
    card = json.loads((PRETRAINED / f"{game}-{preset}" / "card.json").read_text())
    return dqn_games.load_agent(f"pretrained:{preset}", game), card


def score(agent, opponent, games):
    return play_games(agent.game, [agent, opponent], games, np.random.default_rng(0), 2).points.mean()


def assert_mean_is_near_the_cards(agent, card, games):
    low, high = card["interval"]
    error = (high - low) / (2 * 1.96) * math.sqrt(card["games"] / games)
    measured = play_games(agent.game, [agent], games, np.random.default_rng(0)).scores.mean()
    assert measured == pytest.approx(card["mean"], abs=STANDARD_ERRORS * error)


@pytest.mark.parametrize(
    ("preset", "opponent"),
    [("long", "negamax:4"), ("strong", "negamax:4"), ("pixels", "negamax:2"), ("classic", "negamax:2")],
)
def test_a_connect_four_agent_scores_near_its_card(preset, opponent):
    agent, card = opened("connect4", preset)
    (expected,) = [match["score"] for match in card["matches"] if match["opponent"] == opponent]
    error = math.sqrt(expected * (1 - expected) / 100)
    measured = score(agent, make_baseline(opponent, agent.game), 100)
    assert measured == pytest.approx(expected, abs=STANDARD_ERRORS * error + 0.01)


def test_long_beats_strong_which_no_baseline_can_tell_from_it():
    """An agent scores 0.5 against itself, give or take 0.035 in 200 games."""
    assert score(opened("connect4", "long")[0], opened("connect4", "strong")[0], 200) > 0.6


@pytest.mark.parametrize(("preset", "games"), [("classic", 50), ("strong", 20), ("long", 100)])
def test_a_2048_agent_scores_near_its_card(preset, games):
    """`long` needs 100 games, for `strong`'s mean to lie well outside its margin."""
    agent, card = opened("2048", preset)
    assert_mean_is_near_the_cards(agent, card, games)


@pytest.mark.slow
def test_the_pong_agent_scores_near_its_card():
    agent = dqn_games.load_agent("pretrained", "gym:ALE/Pong-v5")
    card = json.loads((PRETRAINED / "gym-ALE-Pong-v5-pixels" / "card.json").read_text())
    assert agent.trained
    assert (agent.game.name, agent.config.preset, agent.steps) == (card["game"], "pixels", card["steps"])
    assert_mean_is_near_the_cards(agent, card, 3)
