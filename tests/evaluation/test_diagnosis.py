"""The diagnosis names what is wrong with a run, and says nothing about a healthy one."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import dqn_games
from dqn_games.evaluation import diagnosis, symptoms
from dqn_games.evaluation.diagnosis import Evidence, diagnose, diagnose_agent
from dqn_games.evaluation.symptoms import agent_trial, network_signs, random_trial
from dqn_games.players.agent import Agent
from dqn_games.runs import config
from dqn_games.runs.games import load_game
from dqn_games.runs.metrics import read_metrics
from tests.support import ROOT, bits, small_flags

ENVIRONMENTS = """
import gymnasium

class Corridor(gymnasium.Env):
    '''Six steps to the right pay `prize`. Action 0 ends the game.'''
    prize = 1.0
    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(7)

    def reset(self, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += action
        return self.place, self.prize * (self.place == 6), bool(action == 0 or self.place == 6), False, {}

class Unpaid(Corridor):
    prize = 0.0

class Wage(Corridor):
    '''It never ends, and action 1 pays 1. A time limit cuts it.'''
    def step(self, action):
        self.place += 1
        return self.place, float(action), False, self.place == 5, {}
"""


@pytest.fixture(autouse=True)
def _environments():
    Path("envs.py").write_text(ENVIRONMENTS)


class Fixed:
    """A Q-function with the same values everywhere."""

    neural_network = None

    def __init__(self, *q):
        self.q = q

    def values(self, state):
        return np.tile(np.float32(self.q), (len(state), 1))


def findings(name, q, rows=(), **settings):
    game = load_game(f"gym:envs.py:{name}")
    run = config.for_game(game, None, {key.replace("__", "."): value for key, value in settings.items()})
    with mock.patch.object(symptoms, "_MOST_GAMES", 32):  # these games vary little
        agent, (random, positions) = Agent(game, run, [Fixed(*q)]), random_trial(game, run.learner)
        evidence = Evidence(game, run, True, rows, {}, len(positions), random, agent_trial(agent))
    return {found["finding"]: found["text"] for found in diagnose(evidence, diagnosis.RULES)}


def test_an_agent_that_plays_well_gets_no_finding():
    assert findings("Corridor", (0, 1)) == {}
    assert findings("Corridor", (0, 1), learner__gamma=0.5) == {}
    assert findings("Wage", (99, 100), learner__gamma=0.99) == {}  # a game that is cut would have gone on paying


def test_each_fault_is_named_with_its_evidence_and_a_flag():
    assert (
        "expects 200 from a typical move, but the returns ran only from 0 to 1"
        in (findings("Corridor", (0, 200))["q_too_large"])
    )
    assert list(findings("Unpaid", (0, 1))) == ["no_reward"]
    assert "no_reward" not in findings("Unpaid", (0, 1), [{"step": 9, "reward_lowest": 0, "reward_highest": 1}])
    weak = findings("Wage", (1, 0), learner__learning_rate=1e-9)
    assert "it scores 0 over" in weak["no_better_than_random"] and "--learning-rate" in weak["no_better_than_random"]
    once_paid = [{"step": 9, "reward_lowest": 0, "reward_highest": 1}]
    assert "--gamma 0.99" in findings("Corridor", (1, 0), once_paid, learner__gamma=0.2)["short_horizon"]


def test_double_dqn_is_advised_only_where_there_is_a_target_network():
    plain = {"learner__double": False, "learner__target_share": 1}
    assert "learner.double=true" in findings("Corridor", (0, 200), **plain)["q_too_large"]
    advice = findings("Corridor", (0, 200), learner__target_every=0, **plain)["q_too_large"]
    assert "learner.double" not in advice and "learner.target_every=100" in advice


def test_a_collapse_and_a_schedule_cut_short_are_read_from_the_metrics():
    def rows(*scores):
        return [{"step": 1000 * n, "eval_score": score} for n, score in enumerate(scores, 1)]

    collapsed = findings("Corridor", (0, 1), rows(0.1, 1, 0.2), learner__schedule_steps=3000)
    assert list(collapsed) == ["worse_than_best"] and "1 at step 2,000, and 0.2 at" in collapsed["worse_than_best"]
    assert findings("Corridor", (0, 1), rows(0.1, 1, 0.9), learner__schedule_steps=3000) == {}
    for end in (100_000, 500):
        text = findings("Corridor", (0, 1), rows(1, 1, 1), steps=3000, learner__schedule_steps=end)["short_schedule"]
        assert "--set learner.schedule_steps=3000" in text


@pytest.mark.parametrize("name", ["connect4:classic", "connect4:strong", "2048:classic"])
def test_shipped_agents_are_healthy(name):
    game, preset = name.split(":")
    assert diagnose_agent(dqn_games.load_agent(f"pretrained:{preset}", game)) == []


def test_the_share_of_dead_units_is_counted():
    agent = dqn_games.load_agent("pretrained:pixels")
    (network,), (_, positions) = agent.q_functions, random_trial(agent.game, agent.config.learner)
    network.weights["dense1/biases"] = np.where(np.arange(512) < 496, -1e6, 1e3).astype(np.float32)
    assert network_signs(agent, positions)["dead_units"] == 496 / 512
    assert {found["finding"] for found in diagnose_agent(agent)} & set(diagnosis.DEAD_FINDINGS)


def test_the_card_does_not_flatter_a_dead_network():
    """It plays column 1 until it wins there, so in its own games it takes nearly every win."""
    agent = dqn_games.load_agent("pretrained:pixels")
    (network,) = agent.q_functions
    network.weights["dense1/biases"] = np.full(512, -1e6, np.float32)
    card = dqn_games.evaluate(agent, opponents="random", games=20)
    assert card["diagnosis"][0]["finding"] == "dead_network"
    assert card["wins_in_one"]["share"] < 0.45 and "in the positions of random games" in str(card)


@pytest.mark.slow
def test_a_dead_network_is_told_while_it_trains_at_its_end_and_on_its_card(cli):
    shrunk = (
        "network.width=8 network.blocks=1 learner.batch_size=16 learner.moves_per_update=64 learner.schedule_steps=0"
    )
    shrunk += " learner.learning_starts=0 learner.epsilon_updates=10 log.every=1000 eval.every=0"
    flags = ["--preset", "dqn", "--learning-rate", 3, "--steps", 12_000, *(f"--set={one}" for one in shrunk.split())]
    err = cli("dqn-train", *flags, "--run", "run").err
    assert "Diagnosis at step 10,240: The network is dead" in err and "Diagnosis: The network is dead" in err
    last = read_metrics(Path("run"))[-1]
    assert last["q_spread"] == 0 and last["dead_units"] > 0.5

    card = json.loads(cli("dqn-eval", "run", "--opponent", "random", "--json").out)
    assert card["diagnosis"][0]["finding"] == "dead_network" and "--learning-rate" in card["diagnosis"][0]["text"]
    assert "Diagnosis: The network is dead" in cli("dqn-eval", "run", "--opponent", "random", "--games", 2).out


@pytest.mark.slow
def test_check_ups_do_not_change_what_is_learned(cli, monkeypatch):
    from dqn_games.training.evaluations import Checkups

    flags = small_flags("strong", "steps=1600")
    cli("dqn-train", *flags, "--run", "checked")
    monkeypatch.setattr(Checkups, "is_due", lambda self, last: False)
    cli("dqn-train", *flags, "--run", "unchecked")
    assert "q_spread" in read_metrics(Path("checked"))[-1]
    assert bits("checked") == bits("unchecked")


@pytest.mark.parametrize(
    ("name", "q", "expected"),
    [("Corridor", (0, 1), []), ("Slots", (0.3, 0.45), []), ("Slots", (0.45, 0.3), ["no_better_than_random"])],
)
def test_a_perfect_agent_is_healthy_though_its_score_is_like_that_of_random_moves(name, q, expected):
    game = load_game(f"gym:{ROOT / 'tests/environments/trap_envs.py'}:{name}")
    agent = Agent(game, config.for_game(game, None, {}), [Fixed(*q)])
    assert [found["finding"] for found in diagnose_agent(agent)] == expected
