import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.games.twenty48.tiles import TILES
from dqn_games.networks.tensorflow import tf
from tests.support import ROOT, played, random_states, small_flags

SHIPPED = [(f"pretrained:{preset}", "connect4") for preset in ("classic", "pixels", "strong", "long")]
SHIPPED += [("pretrained:classic", "2048")]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "game"), [*SHIPPED, ("transfer", "2048")])
def test_onnx_and_savedmodel_match_q_values_on_1000_boards(cli, name, game):
    import onnxruntime

    if name == "transfer":
        cli("dqn-train", *small_flags(name, "network.mirror=true", "network.dueling=true"), "--run", name)
    agent = dqn_games.load_agent(name, game)
    state = random_states(agent.game, 1000)
    boards = (TILES[state.board] if game == "2048" else state.board).astype(np.int32)
    assert len(set(state.to_move)) == agent.game.players
    # 2048's Q-values reach 400, where neighbouring float32 numbers are already 3e-5 apart.
    expected = pytest.approx(agent.q_values(boards), abs=1e-4, rel=1e-6 if game == "2048" else 0)
    assert cli("dqn-export", name, "--game", game, "--format", "onnx", "-o", "a [1].onnx").code == 0
    assert cli("dqn-export", name, "--game", game, "--format", "savedmodel", "-o", "model").code == 0
    assert onnxruntime.InferenceSession("a [1].onnx").run(["q_values"], {"boards": boards})[0] == expected
    assert tf.saved_model.load("model").signatures["serving_default"](boards=boards)["q_values"].numpy() == expected


def test_the_kaggle_file_needs_only_numpy_and_computes_the_same_q(cli):
    assert cli("dqn-export", "pretrained", "--format", "kaggle", "-o", "submission.py").code == 0
    imports = {line.split()[1] for line in Path("submission.py").read_text().splitlines() if "import " in line[:30]}
    assert imports - sys.stdlib_module_names == {"numpy"}
    namespace, agent = runpy.run_path("submission.py"), dqn_games.load_agent("pretrained")
    state = random_states(agent.game, 200)
    cells = np.where(state.board == state.to_move[:, None, None] + 1, 1, -np.sign(state.board)).reshape(200, -1)
    assert namespace["q_values"](cells) == pytest.approx(agent.q_values(state.board), abs=1e-4)
    last = [value for value in namespace.values() if callable(value)][-1]
    for moves, mark, column in (("131313", 1, 0), ("17171", 2, 0), ("17273", 2, 3)):
        assert last({"board": played(agent.game, moves).board.ravel().tolist(), "mark": mark}, {}) == column


def test_what_cannot_be_exported_is_refused_by_name(cli, monkeypatch):
    cli("dqn-train", *small_flags("strong-2048"), "--run", "run")
    cli("dqn-export", "run", "--format", "onnx", "-o", "a.onnx").refused("preset strong")
    cli("dqn-export", "pretrained:classic", "--format", "kaggle", "-o", "a.py").refused("preset classic")
    cli("dqn-export", "pretrained", "--format", "savedmodel", "-o", "run").refused("already exists")
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    cli("dqn-export", "pretrained", "--format", "onnx", "-o", "a.onnx").refused('pip install ".[export]"')


def test_a_game_of_ones_own_works_everywhere_but_only_when_its_file_is_named(cli):
    game = ["--game", f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"]
    assert "tic_tac_toe.py:TicTacToe" in cli("dqn-train", *game, "--steps", 4000).out
    run = "checkpoints/tictactoe-classic-1"
    for command in (["dqn-train", "--resume", run], ["dqn-eval", run], ["dqn-play", "--agent", run]):
        cli(*command).refused("--game FILE.py:TicTacToe")
    assert "step 5,120" in cli("dqn-train", "--resume", run, *game, "--steps", 5000).out
    assert "random" in cli("dqn-eval", run, *game, "--search", 20, "--games", 4).out
    assert "Game 1" in cli("dqn-play", *game, "--record", "game.gif").out
    cli("dqn-export", run, *game, "--format", "onnx", "-o", "a.onnx").refused("TicTacToe")
