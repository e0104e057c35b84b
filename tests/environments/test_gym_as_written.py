"""Environments as people write them, against Gymnasium itself and against what each one is known to pay."""

import random
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

import dqn_games
from dqn_games.games.encoders import encoder_of
from dqn_games.games.record import Record
from dqn_games.games.statistics import game_statistics
from dqn_games.play.saved_game import SavedGame, save_record
from dqn_games.runs.games import load_game
from tests.support import bits, stopped_at

TEMPLATE = """
import random, sys
import gymnasium
import numpy as np
from gymnasium.spaces import *

class Env(gymnasium.Env):
    metadata = {{"render_modes": ["rgb_array"]}}
    observation_space, action_space = {observations}, {actions}

    def __init__(self):
        self.maze = np.random.rand() + random.random()
        self.log("+")

    def reset(self, seed=None, options=None):
        self.moves = 0
        return {observe}, {info}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.moves += 1
        return {observe}, {reward}, self.moves == {length}, False, {info}

    def render(self):
        return {frame}

    def close(self):
        self.log("-")
        {closing}

    def log(self, sign):
        with open({log!r}, "a") as file:
            file.write(sign)
"""
USUAL = {
    "observations": "Discrete(2)",
    "actions": "Discrete(2)",
    "observe": "self.observation_space.sample()",
    "info": "{}",
    "reward": "0",
    "length": 5,
    "frame": "None",
    "closing": "",
}
TABLE = {
    "steps": 400,
    "parallel_games": 4,
    "network.kind": "table",
    "learner.target_every": 0,
    "learner.double": False,
    "learner.learning_rate": 1,
    "learner.learning_starts": 0,
    "learner.epsilon_updates": 1000,  # so that it keeps trying every action
    "learner.batch_size": 16,
    "learner.moves_per_update": 4,
    "eval.every": 0,
}


def written(**parts):
    """Write the template as env.py, and return its name for --game."""
    Path("env.py").write_text(TEMPLATE.format(**{**USUAL, **parts}, log=str(Path("copies.log").absolute())))
    return "gym:env.py:Env"


@pytest.fixture
def beginners(monkeypatch):
    shutil.copy(Path(__file__).with_name("beginners_envs.py"), "envs.py")
    before = set(gymnasium.registry)
    yield "gym:envs.py:"
    for name in set(gymnasium.registry) - before:
        del gymnasium.registry[name]


def played(game, count, seed):
    """Return the states of `count` games side by side, to the end of the first."""
    rng = np.random.default_rng(seed)
    states = [game.start(count, rng)]
    while not states[-1].over.any():
        states.append(game.step(states[-1], np.zeros(count, int), rng))
    return states


@pytest.mark.parametrize(
    ("space", "rows"),
    [
        ("Dict(z=Box(-9, 9, (2, 2)), a=Tuple([Discrete(3, start=-1), MultiBinary(2)]))", None),
        ("Tuple([Discrete(3), MultiBinary(2), Dict(a=Discrete(2, start=7))])", 24),
        ("MultiDiscrete([[2, 3], [1, 2]], start=[[0, -1], [5, 0]])", 12),
        ("MultiBinary([2, 2])", 16),
        ("Discrete(4, start=2)", 4),
        ("Box(0, 255, (2, 3), np.uint8)", None),
    ],
)
def test_the_encoder_flat_is_gymnasiums_flatten(space, rows):
    game = load_game(written(observations=space))
    space = eval(space, {**vars(spaces), "np": np})
    space.seed(0)
    observations = [space.sample() for _ in range(200)]
    flat = np.float32([spaces.flatten(space, observation) for observation in observations])
    state, encode = game.parse(observations), encoder_of(game, "flat").encode
    assert encode(state.board).dtype == np.float32 and np.array_equal(encode(state.board), flat)
    assert encode(state.board[:0]).shape == (0, flat.shape[1])
    assert all(map(data_equivalence, game.unparse(state), observations))
    if rows:
        count, index = game.table_index()
        assert count == rows and set(index(state.board)) == set(range(rows))


@pytest.mark.parametrize("wrong", [(14, 3, 0), [(14, 3)], [(14, -1, 0)], [(14, 3.5, 0)], [{"sum": 14}], "abc"])
def test_an_observation_that_is_not_of_the_space_is_refused(wrong):
    with pytest.raises(ValueError, match="list of observations"):
        dqn_games.load_agent("random", "gym:Blackjack-v1").act(wrong)


def test_wrappers_may_hold_a_lambda_or_an_array(beginners):
    assert played(load_game(beginners + "RichPole-v0"), 3, seed=0)[1].rewards.tolist() == [[1000]] * 3
    Path("wrapped.py").write_text(
        "import gymnasium as gym, numpy as np\n"
        "def make(): return gym.wrappers.RescaleObservation(gym.make('MountainCar-v0'), np.zeros(2), np.ones(2))"
    )
    game = load_game("gym:wrapped.py:make")
    assert game.move_limit == 200 and game.start(3, np.random.default_rng(0)).board[:, 1] == pytest.approx([0.5] * 3)


@pytest.mark.parametrize(
    "chance",
    [
        "np.random.randn()",
        "random.gauss(0, 1)",
        "random.random() if self.moves > 2 else 0",
        "self.np_random.random()",
        "self.observation_space.sample()[0]",
        "self.maze + np.random.rand()",
    ],
)
def test_a_seed_repeats_any_chance_and_a_saved_game_loads(chance):
    name = written(observations="Box(-9, 9, (1,))", observe=f"[{chance}]")
    np.random.seed(1)
    random.seed(1)
    alone, together, other = (played(load_game(name), count, seed) for count, seed in [(1, 0), (3, 0), (1, 1)])
    assert [state.board[0, 0] for state in alone] == [state.board[0, 0] for state in together]
    assert len({*together[-1].board[:, 0], other[-1].board[0, 0], alone[-2].board[0, 0]}) == 5
    assert (np.random.rand(), random.random()) == (np.random.RandomState(1).rand(), random.Random(1).random())

    game = load_game(name)
    record = Record.new(game, seed=7)
    while not record.over:
        record.play(game, 1)
    save_record(Path("saved.txt"), game, record, ["me"])
    assert SavedGame.read(Path("saved.txt")).record(load_game(name)).states[-1].board == record.states[-1].board


@pytest.mark.slow
def test_a_run_with_global_chance_resumes_to_the_same_bits():
    name = written(observe="np.random.randint(2)", reward="random.random()", length=7)
    dqn_games.train(name, run="whole", settings=TABLE)
    with stopped_at(100):
        dqn_games.train(name, run="parts", settings=TABLE)
    dqn_games.train(name, resume="parts")
    assert bits("parts") == bits("whole")


def test_act_and_players_speak_the_librarys_numbers(beginners):
    name = beginners + "Signed"
    agent = dqn_games.train(name, run="run", settings=TABLE)
    assert agent.act([5, 6, 7]).tolist() == [-1, 0, 1]
    assert agent.q_values([5, 6, 7]).argmax(axis=1).tolist() == [0, 1, 2]
    assert agent.act([5], legal=[[0, 0, 1]]).tolist() == [1]
    assert set(dqn_games.load_agent("random", name).act([5] * 50)) == {-1, 0, 1}
    assert dqn_games.evaluate(lambda seen: seen - 6, name, games=20)["mean"] == 1
    with pytest.raises(ValueError, match=r"action 2, not one of \[-1, 0, 1\]"):
        dqn_games.evaluate(lambda seen: [2] * len(seen), name)
    standings = dqn_games.tournament({"mine": lambda seen: seen - 6, "run": agent}, name, games=10)
    assert [line["score"] for line in standings["ranking"]] == [1, 1]


def test_multidiscrete_actions_are_learned_and_spoken():
    name = written(actions="MultiDiscrete([2, 3], start=[0, -1])", reward="list(action) == [1, -1]", length=1)
    agent = dqn_games.train(name, run="run", settings=TABLE)
    assert agent.act([0, 1]).tolist() == [[1, -1]] * 2 and agent.q_values([0]).argmax() == 3
    assert agent.act([0], legal=[([1, 0], [0, 0, 1])]).tolist() == [[0, 1]]
    players = {"right": lambda seen: [[1, -1]] * len(seen), "flat": lambda seen: [3] * len(seen)}
    assert dqn_games.evaluate(players["right"], name, games=3)["mean"] == 1
    assert [line["forfeits"] for line in dqn_games.tournament(players, name, games=2)["ranking"]] == [0, 2]
    assert dqn_games.analyze(agent, "", game=name)["moves"][3]["move"] == "1/-1"


def test_act_needs_the_masks_that_the_agent_learned_under():
    name = written(actions="Discrete(3)", reward="-1 - action", info="{'action_mask': np.int8([0, 1, 1])}", length=1)
    agent = dqn_games.train(name, run="run", settings=TABLE)
    assert agent.act([0], legal=[[0, 1, 1]]).tolist() == [1]
    with pytest.raises(ValueError, match="learned under action masks"):
        agent.act([0])
    for wrong in ([0, 1, 1], [[1, 1]], [[0, 1, 2]], [[0, 0, 0]], [[1, 1, 1]] * 2, 1):
        with pytest.raises(ValueError, match="`legal`"):
            agent.act([0], legal=wrong)


def test_a_board_games_agent_takes_masks_too():
    only_edges = [[1, 0, 0, 0, 0, 0, 1]]
    for name in ("pretrained:strong", "pretrained:strong@20", "negamax:2"):
        assert dqn_games.load_agent(name).act(np.zeros((1, 6, 7), int), legal=only_edges)[0] in (0, 6)


def test_every_copy_is_closed_and_few_are_open():
    name = written(length=10**9)
    settings = {**TABLE, "parallel_games": 2, "game.move_limit": 3, "eval.every": 200, "eval.games": 9}
    agent = dqn_games.train(name, run="run", settings=settings)
    dqn_games.evaluate(agent, games=30)
    assert game_statistics(agent.game).length == 3
    open_now = np.cumsum([1 if sign == "+" else -1 for sign in Path("copies.log").read_text()])
    assert (open_now.max(), open_now[-1]) == (4, 0)


def test_a_move_limit_is_obeyed_beyond_the_environments_own():
    agent = dqn_games.train("gym:Taxi-v4", run="run", settings={**TABLE, "steps": 4, "game.move_limit": 230})
    assert len(played(agent.game, 1, seed=0)) == 1 + 230


@pytest.mark.parametrize("setting", ["eval.opponent=greedy", "network.mirror=true", "learner.augment=true"])
def test_a_setting_that_would_do_nothing_is_refused(cli, setting):
    cli("dqn-train", "--game", "gym:CartPole-v1", "--set", setting).refused(setting.partition("=")[0])


@pytest.mark.parametrize(
    ("frame", "colour"),
    [
        ("np.full((4, 6, 4), [10, 20, 30, 255], np.uint8)", (10, 20, 30)),
        ("np.full((4, 6), 40)", (40, 40, 40)),
        ("np.full((4, 6, 3), [1.0, 0, 0])", (255, 0, 0)),
    ],
)
def test_frames_are_drawn_and_closing_leaves_pygame_running(frame, colour):
    import pygame

    pygame.font.init()
    game = load_game(written(frame=frame, closing="sys.modules['pygame'].quit()"))
    assert game.paint_position(surface := pygame.Surface((6, 4)), game.start(1, np.random.default_rng(0)))
    assert surface.get_at((3, 2))[:3] == colour
    assert Path("copies.log").read_text().endswith("++--") and pygame.font.get_init()


def test_sys_exit_in_an_environment_is_one_line(cli):
    name = written(reward="sys.exit() if self.moves == 3 else 0")
    with pytest.raises(RuntimeError, match=r"called sys.exit.*env.py, line 22"):
        dqn_games.train(name, run="run", settings=TABLE)
    result = cli("dqn-eval", "random", "--game", name)
    assert result.code == 1 and result.err.count("\n") == 1 and "sys.exit" in result.err


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("self.moves = 0", "return 0", "reset must return two"),
        (", False, {}", ", {}", "step must return five"),
        ("seed=None, options=None", "", "seed"),
        ("(gymnasium.Env)", "", "not a subclass of gymnasium.Env"),
        ("class Env", "class Envy", "did you mean 'Envy'"),
        ("self.observation_space.sample(), {}", "[0, 1], {}", "the observation is [0, 1]"),
        ("Discrete(2), D", "Dict(name=Sequence(Discrete(2))), D", "a Sequence space"),
        ("), Discrete(2)", "), MultiDiscrete([99] * 9)", "4,096 actions"),
        ("False, {}", "False, {'action_mask': [1]}", "mask has 1 entries"),
        ("0, self.moves ==", "None, self.moves ==", "a reward must be one number"),
        ("self.moves += 1", "sys.exit(0)", "sys.exit"),
    ],
)
def test_a_faulty_environment_is_refused_in_a_line(cli, right, wrong, words):
    name = written()
    Path("env.py").write_text(Path("env.py").read_text().replace(right, wrong))
    cli("dqn-train", "--game", name).refused(words)


def test_a_file_may_register_an_environment_from_the_module_beside_it(beginners):
    written(reward="np.array([2.5])")
    Path("ids.py").write_text('import gymnasium\ngymnasium.register("Mine-v0", "env:Env", max_episode_steps=2)')
    assert dqn_games.evaluate("random", "gym:ids.py:Mine-v0", games=2)["mean"] == 5


def test_a_file_is_run_only_when_named_and_may_move(cli):
    dqn_games.train(written(), run="run", settings={**TABLE, "steps": 4})
    log = Path("copies.log").read_text()
    cli("dqn-eval", "run").refused("--game gym:env.py:Env")
    cli("dqn-eval", "run", "--game", "gym:env.py").refused("class too")
    assert Path("copies.log").read_text() == log
    Path("my folder").mkdir()
    Path("env.py").rename("my folder/moved.py")
    assert cli("dqn-train", "--resume", "run", "--steps", 8, "--game", "gym:my folder/moved.py:Env").code == 0
