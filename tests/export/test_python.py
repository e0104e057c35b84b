"""The format python: one file that plays as `load_agent`'s agent does, with only NumPy.

Set EXPORT_PYTHON to run the exported files with another interpreter.
"""

import ast
import os
import pickle
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import dqn_games
from dqn_games.export import python_agent
from dqn_games.games.game import State
from tests.export.agents import AGENTS, HERE, positions, train
from tests.support import ROOT, small_flags

SHIPPED = ["pretrained:strong connect4", "pretrained:classic 2048"]
SHIPPED += [pytest.param(f"pretrained:{name} connect4", marks=pytest.mark.slow) for name in ("classic", "pixels")]
PYTHON = os.environ.get("EXPORT_PYTHON", sys.executable)  # it may be one that really has only NumPy and OpenCV


def exported(cli, kind):
    run, game = train(cli, kind)
    outcome = cli("dqn-export", run, "--game", game, "--format", "python", "-o", "agent.py")
    assert outcome.code == 0, outcome.err
    return dqn_games.load_agent(run, game)


def in_this_process():
    return SimpleNamespace(**runpy.run_path("agent.py"))


def elsewhere(boards, legal, *allowed):
    """Return the file's moves and Q-values, from a process that can import only NumPy and the `allowed` modules."""
    given = SimpleNamespace(**vars(boards)) if isinstance(boards, State) else list(boards)
    Path("asked.pickle").write_bytes(pickle.dumps((given, legal)))
    subprocess.run([PYTHON, "-I", HERE / "elsewhere.py", Path.cwd(), *allowed], check=True)
    return pickle.loads(Path("answers.pickle").read_bytes())


@pytest.mark.parametrize("kind", [*SHIPPED, *(kind for kind in AGENTS if "openspiel" not in kind)])
@pytest.mark.slow
def test_with_only_numpy_the_file_plays_the_agents_moves_on_1000_positions(cli, kind):
    agent = exported(cli, kind)
    state = positions(agent.game, 1000)
    boards, legal = agent.game.unparse(state), state.legal if "masks" in kind else None
    allowed = []
    if kind == "frames":
        allowed = ["cv2"]
        frames = np.random.default_rng(0).integers(256, size=(1003, 64, 80, 3), dtype=np.uint8)
        boards = [frames[n : n + 1 + n % 4] for n in range(1000)]
    elif hasattr(agent.game, "plain"):
        allowed = [Path(shutil.copy(agent.game.source[0], ".")).stem]
    moves, q = elsewhere(boards, legal, *allowed)
    expected = agent.act(boards, legal)
    assert type(moves) is type(expected) and repr(moves[0]) == repr(expected[0])
    assert np.array_equal(moves, expected) if isinstance(moves, np.ndarray) else moves == expected
    assert q.dtype == np.float32
    np.testing.assert_allclose(q, agent.q_values(boards), rtol=1e-4, atol=1e-5)

    tree = ast.parse(Path("agent.py").read_text(encoding="ascii"), feature_version=(3, 10))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    libraries = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
    assert libraries - sys.stdlib_module_names == ({"numpy", "cv2"} if kind == "frames" else {"numpy"})


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in AGENTS if "openspiel" in kind])
def test_a_file_for_openspiel_takes_its_states(cli, kind):
    pytest.importorskip("pyspiel")
    agent = exported(cli, kind)
    states, file = agent.game.unparse(positions(agent.game, 1000)), in_this_process()
    assert (file.act(states) == agent.act(states)).all()
    with pytest.raises(ValueError, match="pyspiel states"):
        file.act([[0] * 9])


def refuse_alike(agent, file, *arguments):
    with pytest.raises(ValueError) as ours:
        agent.act(*arguments)
    with pytest.raises(ValueError) as theirs:
        file.act(*arguments)
    assert str(theirs.value) == str(ours.value)


def test_the_file_obeys_masks_and_refuses_what_the_agent_refuses(cli):
    agent, file = exported(cli, "discrete-with-masks"), in_this_process()
    assert file.act([7, 7], legal=[[0, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 0]]).tolist() == [3, 1]
    assert file.act([], legal=[]).shape == (0,)
    for arguments in ([[7]], [[7], [[0] * 6]], [[7], [[1] * 5]], [[500], [[1] * 6]], [7, [[1] * 6]]):
        refuse_alike(agent, file, *arguments)
    assert "legal=[mask]" in file.__doc__


def test_the_file_takes_an_environments_own_observations_and_gives_its_actions(cli):
    agent, file = exported(cli, "dict"), in_this_process()
    env = runpy.run_path(str(HERE / "take_home_envs.py"))["Anything"]()
    observation, _ = env.reset(seed=0)
    assert file.act([observation])[0] in env.action_space
    assert file.act([observation], legal=[([1, 0], [0, 0, 1])]).tolist() == [[-1, 7]]
    for wrong in (observation, [{"grid": 0}], [{**observation, "speed": [1]}], [{**observation, "speed": [np.nan, 0]}]):
        refuse_alike(agent, file, wrong)


def test_malformed_and_finished_boards_are_refused(cli):
    agent, file = exported(cli, "pretrained connect4"), in_this_process()
    won = np.zeros((6, 7), int)
    won[2:, 0], won[3:, 1] = 1, 2
    for boards in ([won], [won[::-1]], won, [won + 0.5]):
        refuse_alike(agent, file, boards)


def test_looking_ahead_finds_a_win_and_changes_nothing_of_the_users(cli):
    agent, file = exported(cli, "look-ahead"), in_this_process()
    game = runpy.run_path(str(HERE / "take_home.py"))["Three"]()
    for move in ((0, 0), (3, 3), (0, 1), (2, 0)):
        game.play(move)
    before = repr(vars(game)), repr(np.random.get_state())
    assert file.q_values([game])[0, 2] == 1
    assert file.act([game]) == [(0, 2)]
    assert (repr(vars(game)), repr(np.random.get_state())) == before
    refuse_alike(agent, file, game)


@pytest.mark.parametrize("kind", ["pretrained:strong connect4", "own-moves", "batched-chance", "box"])
def test_the_file_is_a_player(cli, kind):
    agent = exported(cli, kind)
    asked = {"game": agent.game, "games": 4, "opponents": ["random"] if agent.game.players > 1 else []}
    ours, theirs = (dqn_games.evaluate(player, **asked) for player in (agent, "agent.py"))
    assert ours.get("matches") == theirs.get("matches") and ours.get("score") == theirs.get("score")


def test_any_name_stays_text_and_the_example_at_the_top_runs(cli):
    run = "Zoë's 模型 $x" + ("" if sys.platform == "win32" else ' """ \\N')
    _, game = train(cli, "per-seat", run)
    assert cli("dqn-export", Path(run).absolute(), "--game", game, "--format", "python", "-o", "agent.py").code == 0
    file = in_this_process()
    assert Path("agent.py").read_bytes().isascii() and run in file.__doc__
    assert Path.cwd().name not in Path("agent.py").read_text()
    example = [line.strip() for line in file.__doc__.splitlines() if line.startswith("    ")]
    subprocess.run([sys.executable, "-c", "\n".join(example)], check=True)


OWN_RULES = """
import numpy as np
from helper import TicTacToe
{}

class Mine(TicTacToe):
    def encoders(self):
        return {{"signs": lambda: lambda boards: np.array([0, 1, -1], np.float32)[boards]}}
"""


def test_a_batched_game_brings_its_helpers_and_its_encoder_but_no_other_library(cli):
    shutil.copy(ROOT / "examples/tic_tac_toe.py", "helper.py")
    Path("mine.py").write_text(OWN_RULES.format("import pygame\nRED = pygame.Color('red')  # rouge foncé"), "utf-8")
    flags = ["--game", "mine.py:Mine"]
    assert cli("dqn-train", *flags, "--steps=64", "--set=network.encoder=signs", "--run", "run").code == 0
    assert cli("dqn-export", "run", *flags, "--format", "python", "-o", "agent.py").code == 0
    agent = dqn_games.load_agent("run", "mine.py:Mine")
    boards = positions(agent.game, 50).board
    assert (elsewhere(boards, None)[0] == agent.act(boards)).all()
    cli("dqn-export", "run", *flags, "--format", "onnx", "-o", "a.onnx").refused("signs", "--format python")
    Path("mine.py").write_text(OWN_RULES.format("import scipy"))
    cli("dqn-export", "run", *flags, "--format", "python", "-o", "other.py").refused("imports scipy")


def test_what_the_file_cannot_hold_is_refused_with_the_reason(cli):
    flags = ["--format", "python", "-o", "agent.py"]
    cli("dqn-export", "pretrained@50", *flags).refused("does not search")
    cli("dqn-train", *small_flags("strong-2048", "steps=64"), "--run", "tuples")
    cli("dqn-export", "tuples", *flags).refused("tuple tables", "--format html")
    assert not Path("agent.py").exists()


def test_a_file_that_plays_otherwise_is_not_written(cli, monkeypatch):
    source = python_agent._source
    monkeypatch.setattr(python_agent, "_source", lambda agent: source(agent).replace(b"argmax", b"argmin"))
    cli("dqn-export", "pretrained", "--format", "python", "-o", "agent.py").refused("other moves")
    assert not Path("agent.py").exists()


def test_an_agent_of_an_object_is_exported_without_its_environment(cli):
    env = gymnasium.wrappers.TimeAwareObservation(gymnasium.make("CartPole-v1"), flatten=False)
    settings = {"steps": 640, "parallel_games": 8, "network.dense": [8], "learner.batch_size": 8, "eval.every": 0}
    agent = dqn_games.train(env, run="run", settings=settings)
    assert cli("dqn-export", "run", "--format", "python", "-o", "agent.py").code == 0
    observations = [env.reset(seed=seed)[0] for seed in range(20)]
    assert runpy.run_path("agent.py")["q_values"](observations) == pytest.approx(agent.q_values(observations), abs=1e-4)
