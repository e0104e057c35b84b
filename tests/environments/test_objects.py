"""Environments that are handed in from Python, and those that allow only one copy."""

import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text
from gymnasium.utils import EzPickle

import dqn_games
from dqn_games.runs.games import load_game
from tests.environments.test_gym_as_written import TABLE
from tests.environments.trap_envs import Echo, OwnChance, Slots
from tests.support import bits, stopped_at

CHECKED = {**TABLE, "eval.every": 101, "eval.games": 3}


class Priced(Echo):
    def __init__(self, price=1):
        self.price, self.closed = price, False

    def pay(self, action):
        assert not self.closed
        return self.price * super().pay(action)

    def close(self):
        self.closed = True


class Locked(Priced):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def render(self):
        return np.full((8, 8, 3), 40 * self.moves, np.uint8) if self.render_mode == "rgb_array" else None


def simulator():
    class Simulator(Locked):
        made, is_open = 0, False

        def __init__(self):
            if Simulator.is_open:
                raise OSError("the port is in use")
            Simulator.made, Simulator.is_open = Simulator.made + 1, True
            super().__init__()

        def close(self):
            Simulator.is_open = False

    return Simulator


def mean_of_random(env, games=20):
    return dqn_games.evaluate("random", load_game(env), games=games)["mean"]


def test_one_of_gymnasiums_own_objects_is_its_id():
    env = gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=7, render_mode="human")
    assert load_game(env).gym_id == "FrozenLake-v1(is_slippery=False, max_episode_steps=7)"
    used = gym.make("CartPole-v1")
    used.reset()
    observation = used.step(0)[0]
    dqn_games.train(used, run="run", settings={"steps": 64})
    assert np.array_equal(np.float32(used.unwrapped.state), observation)
    assert dqn_games.evaluate("run", games=2)["mean"] > 5
    used.unwrapped.gravity = 20
    assert load_game(used).name != "gym-CartPole-v1"


@pytest.mark.parametrize("form", [lambda: Priced(), lambda: Priced, lambda: lambda: Priced(), Locked, simulator])
@pytest.mark.slow
def test_each_form_learns_resumes_exactly_and_acts_alone(form, capsys):
    env = form()
    agent = dqn_games.train(env, run="whole", settings=CHECKED)
    assert dqn_games.evaluate(agent, games=4)["mean"] == 5
    with stopped_at(202):
        dqn_games.train(env, run="parts", settings=CHECKED)
    dqn_games.train(env, resume="parts")
    assert bits("parts") == bits("whole")
    assert dqn_games.evaluate("whole", env, games=4)["mean"] == 5
    assert dqn_games.load_agent("whole").act([0, 1]).tolist() == [0, 1]
    said = capsys.readouterr().err
    assert "has changed" not in said and "failed" not in said and "not repeat" not in said
    assert not getattr(env, "closed", False) and not getattr(env, "is_open", False)
    for work in (lambda: dqn_games.evaluate("whole"), lambda: dqn_games.train(resume="whole")):
        with pytest.raises(ValueError, match="given again"):
            work()


def test_an_evaluation_on_the_one_copy_does_not_change_what_is_learned():
    dqn_games.train(Locked(), run="one", settings=CHECKED)
    dqn_games.train(Priced, run="plain", settings={**TABLE, "parallel_games": 1})
    one, plain = (dqn_games.load_agent(run).q_values([0, 1]) for run in ("one", "plain"))
    assert np.array_equal(one, plain)


def test_one_game_at_a_time_makes_one_copy():
    made = []
    dqn_games.train(lambda: made.append(1) or Priced(), run="run", settings={**CHECKED, "parallel_games": 1})
    assert len(made) == 1


def test_a_function_may_give_the_same_object_which_comes_back_as_it_was():
    env = gym.wrappers.TimeLimit(Priced(), 9)
    env.unwrapped.render_mode, space = "human", env.action_space
    agent = dqn_games.train(lambda: env, run="run", settings={**TABLE, "game.move_limit": 2})
    assert agent.config.parallel_games == 1 and dqn_games.evaluate(agent, games=3)["mean"] == 2
    assert env.render_mode == "human" and env.action_space is space and not env.unwrapped.closed
    env.reset()
    assert [env.step(0)[3] for _ in range(4)] == [False] * 4


def test_the_one_copy_is_drawn_in_any_order():
    game, rng = load_game(simulator()), np.random.default_rng(0)
    states = [game.start(1, rng)]
    for move in range(1, 4):
        states.append(game.step(states[-1], np.array([0]), rng))
        assert game.frame_of(states[-1])[0, 0, 0] == 40 * move
    assert [game.frame_of(states[n])[0, 0, 0] for n in (1, 3, 0)] == [40, 120, 0]


def test_another_object_of_the_same_class_is_never_taken_in_silence(capsys):
    dqn_games.train(Priced(1), run="run", settings=TABLE)
    assert dqn_games.evaluate("run", Priced(3), games=2)["mean"] == 15
    assert "price" in capsys.readouterr().err
    with pytest.raises(ValueError, match="ClipReward"):
        dqn_games.train(gym.wrappers.ClipReward(Priced(1), 0, 1), resume="run")


def test_a_wrappers_lambda_reads_its_own_copy():
    inner = Priced()
    env = gym.wrappers.TransformReward(inner, lambda reward: inner.moves * np.ones(1))
    assert mean_of_random(env) == 1 + 2 + 3 + 4 + 5 and not hasattr(inner, "moves")
    assert load_game(env).games_at_once > 1


def test_what_ezpickle_forgets_is_not_lost():
    class Forgets(Priced, EzPickle):
        def __init__(self):
            Priced.__init__(self)
            EzPickle.__init__(self)

    env = Forgets()
    assert load_game(env).games_at_once > 1
    env.price = 0
    assert mean_of_random(env) == 0


def test_copies_of_an_object_have_chance_of_their_own():
    class Draws(Slots, OwnChance):
        def step(self, action):
            return 0, self.chance.rand(), True, False, {}

    game = load_game(Draws())
    state = game.step(game.start(8, np.random.default_rng(0)), np.zeros(8, int), None)
    assert len(set(state.rewards[:, 0])) == 8


def test_an_agent_acts_alone_in_any_spaces():
    class Mixed(gym.Env):
        parts = [("z", Box(np.float32([0, -np.inf]), np.float32([1, 9]))), ("a", Discrete(2, start=4)), ("m", Text(3))]  # noqa: RUF012
        observation_space, action_space = Dict(parts), MultiDiscrete([2, 2], start=[-1, 5])

        def reset(self, seed=None, options=None):
            return {"z": np.float32([0.5, -3]), "a": 5, "m": "go"}, {}

        def step(self, action):
            return self.reset()[0], 0, True, False, {}

    seen = [Mixed().reset()[0]]
    agent = dqn_games.train(Mixed, run="run", settings={"steps": 64, "network.encoder": "observation"})
    alone = dqn_games.load_agent("run")
    assert np.array_equal(alone.q_values(seen), agent.q_values(seen)) and np.array_equal(
        alone.act(seen), agent.act(seen)
    )


def test_a_vector_environment_is_refused():
    for given in (gym.make_vec("CartPole-v1", 2), lambda: gym.make_vec("CartPole-v1", 2, "sync")):
        with pytest.raises(ValueError, match="vector environment"):
            dqn_games.train(given, run="run")
    assert not Path("run").exists()


@pytest.mark.slow
def test_the_old_gym_works_through_shimmy():
    old = pytest.importorskip("gym")
    pytest.importorskip("shimmy")

    class Before26(old.Env):
        observation_space = action_space = old.spaces.Discrete(2)

        def reset(self):
            return 0

        def step(self, action):
            return 0, 2.0, True, {}

    assert mean_of_random(Before26) == mean_of_random(Before26()) == 2
    assert 10 < mean_of_random(old.make("CartPole-v1")) < 40
    assert mean_of_random(lambda: old.make("CartPole-v1", max_episode_steps=3)) == 3
