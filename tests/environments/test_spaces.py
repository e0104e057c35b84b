"""A Box of actions, text in an observation, and stacks of frames."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation, GrayscaleObservation

import dqn_games
from dqn_games.environments.actions import Actions
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError

QUICK = {"steps": 4000, "parallel_games": 8, "network.dense": [16], "learner.batch_size": 32, "eval.every": 0}
QUICK |= {"learner.moves_per_update": 8, "learner.learning_rate": 0.01}


class Aim(gymnasium.Env):
    """The best push is the target that it shows."""

    observation_space, action_space = spaces.Discrete(2), spaces.Box(-2, 2, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return self.side, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return 0, -abs(action[0] - (-2, 1)[self.side]), True, False, {}


class Told(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(side=spaces.Discrete(2), order=spaces.Text(20, charset="go leftright"))
    orders = ("go left", "go left")

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return {"side": self.side, "order": self.orders[self.side]}, {}

    def step(self, action):
        return {"side": 0, "order": self.orders[0]}, float(action == self.side), True, False, {}


class ToldAnew(Told):
    orders = ("go left", "go right")


class Brightening(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 255, (64, 80, 3), np.uint8), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.level = 10
        return np.full((64, 80, 3), self.level, np.uint8), {}

    def step(self, action):
        self.level += 10
        return np.full((64, 80, 3), self.level, np.uint8), 0.0, self.level == 100, False, {}


def four_gray():
    return FrameStackObservation(GrayscaleObservation(Brightening()), 4)


def three_gray():
    return FrameStackObservation(GrayscaleObservation(Brightening()), 3)


def six_in_colour():
    return FrameStackObservation(Brightening(), 6)


def named(thing):
    return f"gym:{__file__}:{thing.__name__}"


@pytest.mark.parametrize(
    ("space", "count", "second"),
    [
        (spaces.Box(-2, 2, (1,)), 5, [-1]),
        (spaces.Box(0, 1, ()), 5, 0.25),
        (spaces.Box(np.float32([-1, 0, 0]), np.float32([1, 1, 0])), 9, [-1, 0.5, 0]),
        (spaces.Box(-1, 1, (2, 4), np.float64), 256, [[-1] * 4, [-1, -1, -1, 1]]),
        (spaces.Box(0, 8, (1,), np.int64), 9, [1]),
        (spaces.Box(0, 100, (2,), np.uint8), 25, [0, 25]),
    ],
)
def test_a_box_of_actions_becomes_a_few_values_of_each_number(space, count, second):
    actions = Actions(space)
    assert actions.count == len(set(actions.labels)) == count
    assert all(space.contains(np.asarray(move)) for move in actions.for_environment(np.arange(count)))
    assert actions.move_of(1).tolist() == second


@pytest.mark.parametrize(
    ("space", "cause"), [(spaces.Box(-np.inf, np.inf, (1,)), "bounds"), (spaces.Box(-1, 1, (17,)), "4,096 actions")]
)
def test_a_box_that_a_few_values_cannot_cover_is_refused(space, cause):
    with pytest.raises(InputError, match=cause):
        Actions(space)


def test_an_agent_learns_a_box_of_actions_and_gives_its_arrays():
    moves = dqn_games.train(named(Aim), run="run", settings=QUICK).act([0, 1])
    assert (moves.tolist(), moves.dtype) == ([[-2], [1]], np.float32)


def test_a_text_that_never_changes_is_left_out():
    agent = dqn_games.train(named(Told), run="run", settings=QUICK)
    observations = [{"side": side, "order": "go left"} for side in (0, 1)]
    assert agent.act(observations).tolist() == [0, 1]
    assert agent.game.unparse(agent.game.parse(observations)) == observations


def test_a_text_that_changes_stops_training(cli):
    outcome = cli("dqn-train", "--game", named(ToldAnew), "--run", "run")
    assert outcome.code and "['order'] is text" in outcome.err and "go right" in outcome.err


@pytest.mark.parametrize(
    ("maker", "levels"),
    [(four_gray, [30, 40, 50, 60]), (three_gray, [40, 40, 50, 60]), (six_in_colour, [30, 40, 50, 60])],
)
def test_a_stack_of_frames_is_seen_as_act_sees_it(maker, levels):
    game, env, rng = load_game(named(maker)), maker(), np.random.default_rng(0)
    state, _ = game.start(1, rng), env.reset()
    for _ in range(5):
        state, observation = game.step(state, np.zeros(1, int), rng), env.step(0)[0]
    assert np.abs(state.board[0, :4].mean(axis=(1, 2)) - levels).max() <= 1
    assert np.array_equal(game.parse([observation]).board, state.board)
