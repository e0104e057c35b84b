import numpy as np
import pytest

from dqn_games.export.encoders import described_game
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.encoders import encoders_of
from dqn_games.games.moves import children, joined
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.networks.backends import numpy_ops, tensorflow_ops
from dqn_games.networks.spec import NetworkSpec
from dqn_games.runs.games import load_game
from tests.export.every_step import every_step
from tests.support import ROOT, random_states

GAMES = [ConnectFour(), ConnectFour(4, 5, 3), ConnectFour(9, 4, 6), ConnectFour(7, 12, 5), Twenty48(), Twenty48(3)]


@pytest.mark.parametrize("game", GAMES, ids=lambda game: game.board_title)
def test_every_encoder_has_a_described_form_that_equals_it(game):
    state = random_states(game, 40)
    state = joined([state, children(game, state, np.random.default_rng(0)).after])  # some of these are finished
    described = described_game(game)
    assert encoders_of(game).keys() - described.encoders().keys() == set()
    for name in described.encoders():
        few = state[:3] if name == "pixels_drawn" else state
        net, encoder = NetworkSpec(game.shape), encoders_of(game)[name]()
        described.encoders()[name](net, described.cells(net, net.input))
        inputs = numpy_ops.run(net.steps, numpy_ops.OPS, {}, game.unparse(few).astype(np.float32))
        assert inputs.shape[1:] == net.steps[-1]["shape"]
        np.testing.assert_array_equal(inputs, encoder.encode(encoder.observe(few)), name)


@pytest.mark.parametrize("name", ["tic_tac_toe.py:TicTacToe", "othello.py:Othello6", "pig.py:Pig"])
def test_a_batched_games_encoders_have_described_forms_too(name):
    game = load_game(f"{ROOT}/examples/{name}")
    state, described = random_states(game, 40), described_game(game)
    row = np.hstack([one.of_state(state).reshape(40, -1) for one in described.inputs.values()], dtype=np.float32)
    assert encoders_of(game).keys() - described.encoders().keys() == {"pixels"}
    for encoder_name, add_steps in described.encoders().items():
        net, encoder = described.new_spec(), encoders_of(game)[encoder_name]()
        add_steps(net, described.cells(net, net.input))
        inputs = numpy_ops.run(net.steps, numpy_ops.OPS, {}, row)
        np.testing.assert_allclose(inputs, encoder.encode(encoder.observe(state)), atol=1e-6, strict=True)


def test_tensorflow_and_numpy_agree_on_every_kind_of_step():

    net, weights, x = every_step()
    assert {step["op"] for step in net.steps} == set(numpy_ops.OPS)
    expected = numpy_ops.run(net.steps, tensorflow_ops.OPS, weights, x).numpy()
    assert numpy_ops.run(net.steps, numpy_ops.OPS, weights, x) == pytest.approx(expected, abs=1e-5)
