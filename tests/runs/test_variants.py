"""An agent plays any game with its spaces. Each variant pays what no other does, so a score shows which was played."""

import json
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.own import user_code
from dqn_games.runs import checkpoint
from dqn_games.runs.folder import RunFolder

FIELDS = """
import gymnasium, numpy as np
from gymnasium.spaces import Box, Discrete

class Calm(gymnasium.Env):
    '''Each of its six steps pays `wind`.'''
    metadata = {"render_modes": ["rgb_array"]}
    observation_space, action_space = Box(0, 9, (2,)), Discrete(2)

    def __init__(self, wind=1, render_mode=None):
        self.wind, self.render_mode = wind, render_mode

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.full(self.observation_space.shape, self.steps, np.float32), self.wind, self.steps == 6, False, {}

    def render(self):
        return np.full((20, 20, 3), 40 * self.steps, np.uint8)

class Storm(Calm):
    def __init__(self, render_mode=None):
        super().__init__(10, render_mode)

class ThreeActions(Calm):
    action_space = Discrete(3)

class OtherActions(Calm):
    action_space = Discrete(2, start=-1)

class ThreeNumbers(Storm):
    observation_space = Box(0, 9, (3,))

class Wider(Storm):
    observation_space = Box(0, 90, (2,))
"""
HEAPS = """
class Nim:
    '''Players take 1 or 2 of 4 sticks, and whoever takes the last one wins.'''
    moves, last_wins = [1, 2], True

    def __init__(self):
        self.board, self.player = [1, 1, 1, 1], 1

    def legal_moves(self):
        return [move for move in self.moves if move <= sum(self.board)]

    def play(self, move):
        left = sum(self.board) - move
        self.board, self.player = [1] * left + [0] * (4 - left), 3 - self.player

    def winner(self):
        return 0 if any(self.board) else 3 - self.player if self.last_wins else self.player

class Misere(Nim):
    last_wins = False

class Greedy(Nim):
    moves = [1, 3]
"""
CALM, STORM = "gym:fields.py:Calm", "gym:fields.py:Storm"
SHORT = {"steps": 8, "parallel_games": 4, "eval.every": 0, "learner.learning_starts": 99}
SHORT |= {"network.normalize_inputs": False, "network.normalize_returns": False}
SHORT_FLAGS = [f"--set={key}={value}" for key, value in SHORT.items()]


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder_with_no_display):
    Path("fields.py").write_text(FIELDS)
    Path("heaps.py").write_text(HEAPS)


def config_of(run):
    return RunFolder(Path(run)).read(lambda _, manifest: checkpoint.config_of(manifest))


def test_every_command_takes_a_variant_and_says_so_once_but_a_resume_does_not(cli):
    dqn_games.train(CALM, run="run", settings=SHORT)
    own = cli("dqn-eval", "run", "--game", CALM, "--games", 2, "--json")
    assert "another game" not in own.err and "trained_on" not in json.loads(own.out)

    result = cli("dqn-eval", "run", "--game", STORM, "--games", 2, "--json")
    card = json.loads(result.out)
    assert card["mean"] == card["baselines"][0]["mean"] == 60 and result.err.count("another game") == 1
    assert "Storm" in card["game"] and "Calm" in card["trained_on"]

    played = cli("dqn-play", "--agent", "run", "--game", STORM, "--display", "none")
    assert "60" in played.out and played.err.count("another game") == 1

    started = cli("dqn-train", "--game", STORM, "--init", "run", "--run", "next", *SHORT_FLAGS)
    assert started.code == 0 and started.err.count("another game") == 1 and "Storm" in config_of("next").game.id
    seen = [[3, 3]]
    assert np.array_equal(*(dqn_games.load_agent(run, STORM).q_values(seen) for run in ("run", "next")))

    cli("dqn-train", "--resume", "run", "--game", STORM, "--steps", 16).refused("Calm", "Storm")


def test_other_spaces_or_moves_are_refused_with_the_cause(cli):
    dqn_games.train(CALM, run="run", settings={**SHORT, "network.encoder": "observation"})
    causes = {
        "gym:fields.py:ThreeActions": "number of actions was 2 and is now 3",
        "gym:fields.py:OtherActions": "other moves",
        "gym:fields.py:ThreeNumbers": "observation space",
        "gym:fields.py:Wider": "0 to 9 and is now 0 to 90",  # this encoder would scale each number differently
        "heaps.py:Nim": "environment",
    }
    for game, cause in causes.items():
        cli("dqn-eval", "run", "--game", game).refused("run is for", cause)
        cli("dqn-train", "--game", game, "--init", "run", "--run", "next").refused(cause)
    assert not Path("next").exists()


@pytest.mark.slow
def test_an_open_agent_moves_to_a_variant_and_a_comparison_is_on_one_game():
    calm, storm = (dqn_games.train(game, settings=SHORT) for game in (CALM, STORM))
    assert dqn_games.evaluate(calm, STORM, games=2)["mean"] == 60
    assert dqn_games.evaluate(calm, "gym:fields.py:Wider", games=2)["mean"] == 60
    assert dqn_games.evaluate(calm, games=2)["mean"] == 6
    assert np.array_equal(dqn_games.load_agent(calm, STORM).q_values([[1, 2]]), calm.q_values([[1, 2]]))
    assert dqn_games.evaluate(storm, opponents=calm, games=2)["baselines"][0]["mean"] == 60
    for game, score in ((None, 6), (STORM, 60)):
        result = dqn_games.compare([calm, storm], game, games=2)
        assert [group["mean"] for group in result["groups"]] == [score, score]
        assert "was trained on" in str(result)


def test_arguments_make_a_variant(cli):
    agent = dqn_games.train(f"{CALM}(wind=2)", settings=SHORT)
    assert Path(agent.name).name == "gym-calm-wind-2-dqn-1"
    Path(agent.name).rename("run")
    result = cli("dqn-eval", "run", "--game", f"{CALM}(wind=-2)", "--games", 2, "--json")
    card = json.loads(result.out)
    assert card["mean"] == -12 and "wind=-2" in card["game"] and "another game" in result.err
    cli("dqn-train", "--resume", "run", "--game", f"{CALM}(wind=-2)", "--steps", 16).refused("wind")


@pytest.mark.slow
def test_an_environment_its_class_or_a_function_is_a_game_and_never_an_agent(capsys):
    fields = user_code.load(Path("fields.py"))
    agent = dqn_games.train(fields.Calm(2), settings=SHORT)

    def gale():
        return fields.Calm(5)

    def still(observations):
        return [0] * len(observations)

    for game, score in ((fields.Calm(3), 18), (fields.Storm, 60), (gale, 30)):
        capsys.readouterr()
        assert dqn_games.evaluate(agent, game, games=2)["mean"] == score
        assert "may play badly" in capsys.readouterr().err
        assert [card["mean"] for card in dqn_games.compare([agent.name, still], game, games=2)["cards"]] == [score] * 2
        assert dqn_games.load_agent(agent.name, game).act([[0, 0]]) == agent.act([[0, 0]])
    other = dqn_games.train(fields.Calm(4), settings=SHORT, init=agent)
    assert dqn_games.train(fields.Storm, settings=SHORT, init=agent.name).steps == 2 * agent.steps
    assert [card["mean"] for card in dqn_games.compare([agent, other], games=2)["cards"]] == [12, 12]
    for swapped in (fields.Calm(), fields.Calm):
        with pytest.raises(ValueError, match="an environment, not an agent"):
            dqn_games.evaluate(swapped)
    for player in (agent, still):
        with pytest.raises(ValueError, match=r"agent|argument"):
            dqn_games.evaluate("random", player)


@pytest.mark.slow
def test_a_pixel_agent_keeps_its_camera_and_its_hold():
    camera = {"game.frames": 2, "game.frame_size": 40, "game.hold": 3}
    dqn_games.train(CALM, "pixels", "run", {**SHORT, **camera})
    agent = dqn_games.load_agent("run", "gym:fields.py:ThreeNumbers")  # its observations do not matter
    assert (agent.game.shape, agent.game.hold) == ((2 + 2, 40, 40), 3)  # the frames, and the planes of colour
    assert dqn_games.evaluate(agent, games=2)["mean"] == 60
    started = dqn_games.train(STORM, settings=SHORT, init="run")
    assert (started.game.shape, started.game.hold) == ((2 + 2, 40, 40), 3)


def test_a_board_games_agent_searches_by_the_rules_of_the_variant():
    settings = {"steps": 64, "eval.every": 0}
    agent = dqn_games.train("heaps.py:Nim", run="run", settings=settings)
    heaps = user_code.load(Path("heaps.py"))
    for given in (agent, "run"):
        for rules, best in ((heaps.Nim, 2), (heaps.Misere, 1)):
            two_left = rules()
            two_left.play(2)
            assert dqn_games.load_agent(given, rules, search=50).act([two_left]) == [best]
    assert dqn_games.evaluate(agent, heaps.Misere, "random", 2)["game"] == "Misere"
    assert dqn_games.train(heaps.Misere, settings=settings, init="run").steps > agent.steps
    with pytest.raises(ValueError, match="other moves"):
        dqn_games.evaluate(agent, heaps.Greedy)


def test_a_longer_line_on_the_same_board_is_a_variant(capsys):
    settings = {"steps": 64, "eval.every": 0}
    dqn_games.train("connect4", "dqn", "run", settings)
    assert dqn_games.train("connect4", "dqn", settings={**settings, "game.connect": 5}, init="run").game.connect == 5
    assert "game.connect = 4, so this is another game" in capsys.readouterr().err
