"""The lab of refinements, the ε that waits, and the health of Connect Four's textbook learner."""

import runpy

import gymnasium as gym
import numpy as np
import pytest

from dqn_games.evaluation.symptoms import network_signs, random_trial
from dqn_games.learners.exploration import EndPenalty, Wait
from dqn_games.runs import config
from dqn_games.runs.games import load_game
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
from tests.support import ROOT


def new_run(game, settings):
    chosen = config.for_game(game, None, {"preset": "dqn", **settings})
    return Run(chosen, checked_game(chosen, game))


@pytest.fixture
def lab(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return runpy.run_path(str(ROOT / "examples" / "refinements.py"))


def test_an_experiment_gives_a_row_for_each_side(lab, monkeypatch):
    # Drawing is most of a tiny run's time.
    monkeypatch.setattr("dqn_games.evaluation.plots.plot_reward", lambda *_: None)
    lab["SMALL"].update({"steps": 32, "network.dense": [4]})
    table = lab["run_experiment"]("n-step", seeds=[0])
    assert [group["agents"] for group in table["groups"]] == [["without-0"], ["with-0"]]
    assert all(group["mean"] in (0.5, 1) for group in table["groups"])


def test_the_rows_of_every_experiment_are_valid_and_differ(lab):
    for name, experiment in lab["EXPERIMENTS"].items():
        game = load_game(experiment.game)
        shared = {"preset": "dqn", **lab["SMALL"], **experiment.shared}
        first, *others = [config.for_game(game, None, shared | own).flat() for own in experiment.rows.values()]
        assert others and first not in others, name


@pytest.mark.parametrize(
    ("task", "actions", "score"),
    [
        ("Casino", [0], 0),
        ("Tunnel", [1] * 16, 1),
        ("Tunnel", [0], 0.5),
        ("Crowd", [0], -1),
        ("Crowd", [1] * 4, -3),
        ("Slope", [1, 1, 0] + [1] * 20, 1),
        ("Desert", [1, 2] * 15, -30),
    ],
)
def test_the_tasks_pay_what_the_manual_says(lab, task, actions, score):
    env = lab[task]()
    env.reset(seed=0)
    _, rewards, ended, _, _ = zip(*map(env.step, actions), strict=True)
    assert sum(rewards) == score
    assert ended.index(True) == len(actions) - 1


@pytest.mark.parametrize(
    ("rewards", "done", "updates_waited"),
    [
        ([-1, -1], [False, False], 30),  # nothing new, so it still waits
        ([-1, 5], [False, False], 20),  # one game paid something else
        ([0, 0], [False, False], 20),  # the games agree with each other, but not with the moves before
        ([-1, -1], [False, True], 20),  # one game ended
    ],
)
def test_the_wait_ends_for_good_at_the_first_news(rewards, done, updates_waited):
    same, going_on = np.full((2, 1), -1.0), np.zeros(2, bool)
    wait = Wait(True)
    wait.advance(same, going_on, 10)
    resumed = Wait(True)
    resumed.set_state(wait.get_state())
    for each in (wait, resumed):
        each.advance(np.float64(rewards)[:, None], np.array(done), 20)
        each.advance(same, going_on, 30)
        assert each.updates == updates_waited


def test_an_ending_costs_usual_rewards_also_after_a_resume():
    penalty, resumed, nowhere = EndPenalty(2, 0.5), EndPenalty(2, 0.5), np.zeros(2, bool)
    assert penalty.added_to(np.zeros((2, 1)), np.array([True, False]), nowhere).tolist() == [[-2], [0]]
    assert penalty.added_to(np.array([[100], [-300]]), nowhere, nowhere).tolist() == [[100], [-300]]
    resumed.set_state(penalty.get_state())
    assert resumed.added_to(np.zeros((2, 1)), np.array([False, True]), nowhere).tolist() == [[0], [-400]]
    assert resumed.added_to(np.array([[200], [-200]]), ~nowhere, nowhere).tolist() == [[200], [-600]]
    assert resumed.added_to(np.zeros((2, 1)), nowhere, np.array([True, False])).tolist() == [[-100], [0]]


class LateBonus(gym.Env):
    """Every move costs 1, and an episode is cut short after three. From the eleventh move of all, each pays 1."""

    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
    moves = 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.moves += 1
        return 0, 1.0 if self.moves > 10 else -1.0, False, self.moves % 3 == 0, {}


@pytest.mark.parametrize("waits", [True, False])
def test_epsilon_falls_only_after_a_reward_has_differed(waits):
    """An episode that is only cut short is no news. With one update a move, ε falls by 0.01 a move."""
    settings = {
        "parallel_games": 1,
        "network.dense": [4],
        "learner.learning_starts": 0,
        "learner.batch_size": 1,
        "learner.moves_per_update": 1,
        "learner.n_step": 1,
        "learner.epsilon_final": 0.0,
        "learner.epsilon_updates": 100,
        "learner.epsilon_waits": waits,
    }
    run = new_run(load_game(f"gym:{__file__}:LateBonus"), settings)
    (learner,) = run.play.learners
    run.play.state.extra[0, 0].episode.copy.env.unwrapped.moves = 0  # its one copy has also played the trial move
    for step, counted in [(5, 1), (10, 1), (15, 5)]:  # the newest update counts until the next move is seen
        train(run.play, step, 1, [], lambda: False)
        assert run.play.updates == step
        assert learner.epsilon == pytest.approx(1 - (counted if waits else step) / 100)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_connect_fours_dqn_does_not_die(seed):
    """Early targets are nearly all 0. Too high a rate fits them by switching the last layer's ReLUs off for good."""
    run = new_run(load_game("connect4"), {"seed": seed})
    positions = random_trial(run.game, run.config.learner)[1]
    for step in (25_000, 35_000, 50_000):
        train(run.play, step, 1, [], lambda: False)
        signs = network_signs(run.agent, positions)
        assert signs["q_spread"] > 0.05 and signs["dead_units"] < 0.3, step
