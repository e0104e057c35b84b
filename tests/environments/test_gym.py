"""`gym:ENV_ID`, against Gymnasium itself."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import dqn_games
from dqn_games.games.encoders import encoder_of
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from tests.support import bits, stopped_at

SMALL = [
    f"--set={setting}"
    for setting in [
        "network.dense=[8]",
        "parallel_games=4",
        "learner.batch_size=8",
        "learner.learning_starts=0",
        "eval.every=0",
    ]
]
OWN = """
import gymnasium
from gymnasium.spaces import Discrete

class Treadmill(gymnasium.Env):
    '''Action 6 pays 1 and action 5 nothing, for ever.'''
    observation_space, action_space = Discrete(2, start=3), Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        return 4, {}

    def step(self, action):
        return 4, {5: 0, 6: 1}[action], False, False, {}

gymnasium.register("Treadmill-v0", Treadmill, max_episode_steps=2)
"""


@pytest.fixture
def treadmill(monkeypatch):
    Path("my_envs.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield "gym:my_envs:Treadmill-v0"
    sys.modules.pop("my_envs", None)
    gymnasium.registry.pop("Treadmill-v0", None)


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "FrozenLake-v1"])
def test_episodes_are_gymnasiums_own(name):
    game, env, rng = load_game(f"gym:{name}"), gymnasium.make(name), np.random.default_rng(0)
    for _ in range(2):  # the second reuses an environment
        state = game.start(1, rng)
        assert np.array_equal(game.unparse(state)[0], env.reset(seed=game.pack_state(state)["episodes"][0][0])[0])
        while not state.over[0]:
            state = game.step(state, actions := rng.integers(game.actions, size=1), rng)
            observation, *rest, _ = env.step(actions[0])
            assert np.array_equal(game.unparse(state)[0], observation)
            assert [state.rewards[0, 0], state.done[0], state.truncated[0]] == rest


def test_a_position_that_is_stepped_again_gives_the_same_result():
    game, rng = load_game("gym:CartPole-v1"), np.random.default_rng(0)
    state = game.step(game.start(2, rng), np.array([0, 1]), rng)
    first, other, again = (game.step(state, np.array([action] * 2), rng).board for action in (0, 1, 0))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_observations_are_scaled_by_their_bounds_and_a_mask_gives_the_legal_moves():
    encode = encoder_of(load_game("gym:CartPole-v1"), "observation").encode
    assert encode(np.float32([[2.4, 0.01, 0, -1e6]]))[0] == pytest.approx([0.5, 0.01, 0, -np.log(2e6)], rel=1e-4)
    taxi = load_game("gym:Taxi")
    state = taxi.start(8, np.random.default_rng(0))
    env = gymnasium.make(taxi.gym_id).unwrapped
    assert state.legal.tolist() == [env.action_mask(int(board)).tolist() for board in state.board[:, 0]]
    assert encoder_of(taxi, "observation").encode(state.board[:0]).shape == (0, 500)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("CartPol-v1", "Did you mean"),
        ("no_such_module:Thing-v0", "no_such_module"),
        ("", "cannot make"),
    ],
)
def test_what_cannot_work_is_refused_in_a_line(cli, name, words):
    cli("dqn-train", "--game", f"gym:{name}").refused(words)


def test_a_run_resumes_to_the_same_bits_and_is_evaluated(cli):
    flags = ["--game", "gym:CartPole-v1", *SMALL]
    assert cli("dqn-train", *flags, "--steps", 400, "--run", "whole").code == 0
    with stopped_at(220):
        cli("dqn-train", *flags, "--steps", 400, "--run", "parts")
    assert "does not repeat" not in cli("dqn-train", "--resume", "parts").err
    assert bits("parts") == bits("whole")
    assert cli("dqn-eval", "whole", "--games", 2).code == 0

    agent = dqn_games.load_agent("whole")
    assert agent.config.preset == "dqn" and agent.q_values(np.zeros((0, 4))).shape == (0, 2)
    assert agent.act([[0, 0.1, 0, 0]]).tolist() == agent.q_values([[0, 0.1, 0, 0]]).argmax(axis=1).tolist()
    with pytest.raises(ValueError, match=r"shape \[N, 4\]"):
        agent.act(np.zeros(4))


def test_a_position_is_painted_as_gymnasium_renders_it_in_any_order(monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # Gymnasium needs some driver to draw with
    game, rng = load_game("gym:CartPole-v1"), np.random.default_rng(0)
    env, states = gymnasium.make("CartPole-v1", render_mode="rgb_array"), [game.start(1, rng)]
    env.reset(seed=game.pack_state(states[0])["episodes"][0][0])
    frames = [env.render()]
    for _ in range(6):
        states.append(game.step(states[-1], np.array([1]), rng))
        env.step(1)
        frames.append(env.render())
    for n in (3, 6, 0):
        assert game.paint_position(surface := pygame.Surface((600, 400)), states[n])
        assert np.array_equal(pygame.surfarray.array3d(surface).swapaxes(0, 1), frames[n])


def test_a_time_limit_bootstraps_and_a_module_is_imported_only_when_named(cli, treadmill):
    """Episodes of two steps earn 2, yet at γ = 0.9 the endless task is worth 10."""
    table = "network.kind=table learner.target_every=0 learner.loss=squared learner.gamma=0.9 learner.learning_rate=1"
    table += " learner.schedule_steps=0 learner.moves_per_update=4"
    flags = [*SMALL[1:], *(f"--set={setting}" for setting in table.split())]
    assert cli("dqn-train", "--game", treadmill, *flags, "--steps", 800, "--run", "run").code == 0
    assert dqn_games.load_agent("run", treadmill).q_values([4])[0] == pytest.approx([9, 10], abs=0.01)

    del sys.modules["my_envs"]
    cli("dqn-train", "--resume", "run").refused(f"--game {treadmill}")
    cli("dqn-train", "--config", "run/config.toml").refused(f"--game {treadmill}")
    with pytest.raises(InputError, match="named again"):
        dqn_games.load_agent("run")
    assert "my_envs" not in sys.modules


def test_a_preset_that_looks_ahead_is_not_offered(cli):
    cli("dqn-train", "--game", "gym:CartPole-v1", "--preset", "strong").refused("dqn")
