"""A network that follows the size of its inputs and returns."""

import gymnasium as gym
import numpy as np
import pytest

import dqn_games
from dqn_games.networks.neural import Normalizer
from dqn_games.runs import config
from dqn_games.runs.build import make_q_function
from dqn_games.runs.games import load_game
from dqn_games.training.loop import train
from dqn_games.training.run import Run
from tests.support import bits, stopped_at

SMALL = {
    "parallel_games": 8,
    "network.dense": [8],
    "learner.batch_size": 16,
    "learner.moves_per_update": 8,
    "learner.learning_starts": 0,
    "eval.every": 0,
}


class Scaled(gym.Env):
    """Three guesses at whether a number is above a half."""

    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, seen, paid):
        self.seen, self.paid = seen, paid

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.moves = 0
        return self.draw(), {}

    def draw(self):
        self.x = self.np_random.random()
        return np.float32([self.x, 3]) * self.seen

    def step(self, action):
        reward, self.moves = self.paid * (action == (self.x > 0.5)), self.moves + 1
        return self.draw(), reward, self.moves == 3, False, {}


def scaled(seen, paid):
    name = f"Scaled{len(gym.registry)}-v0"
    gym.register(name, entry_point=lambda: Scaled(seen, paid))
    return load_game(f"gym:{name}")


def trained(game, preset, steps):
    run = Run(config.for_game(game, None, {"preset": preset, **SMALL}), game)
    train(run.play, steps, 1, [], lambda: False)
    return run


def test_the_running_statistics_are_numpys():
    inputs, normalizer = np.random.default_rng(0).normal([5, -1000], [0.01, 30], (100, 2)), Normalizer((2,))
    for batch in np.split(inputs, [0, 1, 40]):
        normalizer.add_inputs(batch)
    assert normalizer.input_mean == pytest.approx(inputs.mean(axis=0))
    assert normalizer.input_gain == pytest.approx(1 / inputs.std(axis=0))
    normalizer.add_returns(np.array([[3.0], [-4], [0], [0]]), np.array([[10.0], [0], [0], [0]]))
    assert normalizer.return_scale == 2.5
    assert normalizer.widened(np.float32([-20, 0, 1])) == pytest.approx([-20, -4, 12])


@pytest.mark.parametrize("preset", ["dqn", "rainbow"])
def test_the_size_of_observations_and_rewards_changes_only_the_units_of_q(preset):
    plain, other = trained(scaled(1, 1), preset, 160), trained(scaled(2**-20, 2**12), preset, 160)
    seen = np.float32([[0.1, 3], [0.9, 3]])
    assert plain.play.updates > 10
    assert other.agent.q_values(seen * 2**-20) / 2**12 == pytest.approx(plain.agent.q_values(seen), rel=1e-2)

    played = make_q_function(other.config, other.game)
    played.set_state(other.play.learners[0].q.get_state())
    state = other.game.parse(np.float32([[0.1, 3], [90, 3]]) * 2**-20)  # the second is clipped
    assert played.values(state) == pytest.approx(other.agent.values(state), rel=1e-4)


def test_nothing_is_learned_before_the_first_reward():
    assert trained(scaled(1, 0), "dqn", 80).play.updates == 0


@pytest.mark.slow
def test_the_statistics_resume_exactly_also_with_a_network_of_ones_own():
    import keras

    def network(shape, actions):
        return keras.Sequential([keras.Input(shape), keras.layers.Dense(actions)])

    game = scaled(100, 0.01)
    dqn_games.train(game, "dqn", "whole", SMALL | {"steps": 96}, network=network)
    with stopped_at(56):
        dqn_games.train(game, "dqn", "parts", SMALL | {"steps": 96}, network=network)
    dqn_games.train(game, resume="parts", settings={"steps": 96}, network=network)
    assert bits("parts") == bits("whole")
