import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

import dqn_games

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.parametrize("observation", ["board", "pixels"]),
]


def test_gymnasium(observation):
    env = gymnasium.make("dqn_games/2048-v0", observation=observation, render_mode="rgb_array")
    check_env(env.unwrapped)
    (_, info), total, done = env.reset(seed=1), 0, False
    while not done:
        _, reward, done, _, info = env.step(env.action_space.sample(info["action_mask"]))
        total += reward
    assert total == info["score"] > 0 and not info["action_mask"].any()


def test_pettingzoo(observation):
    api_test(dqn_games.connect4_env(observation), num_cycles=100)
    seed_test(lambda: dqn_games.connect4_env(observation), num_cycles=30)
    env = dqn_games.connect4_env(observation, render_mode="rgb_array")
    env.reset()
    empty = env.render()
    for column in (0, 1, 0, 1, 0, 1, 0):
        env.step(column)
    assert (env.agent_selection, *env.last()[1:3]) == ("player_1", -1, True)
    assert empty.shape == (490, 490, 3) and not np.array_equal(empty, env.render())


def test_pettingzoo_on_another_board(observation):
    env = dqn_games.connect4_env(observation, rows=4, columns=9, connect=3)
    env.reset()
    for column in (8, 0, 7, 0, 6):
        env.step(column)
    assert env.last()[1:3] == (-1, True) and env.action_space("player_0").n == 9
    with pytest.raises(ValueError, match="connect"):
        dqn_games.connect4_env(observation, connect=7)
