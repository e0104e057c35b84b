import numpy as np
import pytest

from dqn_games.description import Description
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.moves import children, joined
from dqn_games.games.sight import sights
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.networks import numpy_backend
from tests.export.every_step import every_step
from tests.support import random_states

GAMES = [ConnectFour(), ConnectFour(4, 5, 3), ConnectFour(9, 4, 6), ConnectFour(7, 12, 5), Twenty48(), Twenty48(3)]


@pytest.mark.parametrize("game", GAMES, ids=lambda game: game.board_title)
def test_every_encoder_has_a_described_form_that_equals_it(game):
    state = random_states(game, 40)
    state = joined([state, children(game, state, np.random.default_rng(0)).after])  # some of these are finished
    described = game.described()
    for name, make in sights(game).items():
        few = state[:3] if name == "pixels_drawn" else state
        net, sight = Description(game.shape), make()
        described.encoders()[name](net, described.cells(net, net.input))
        inputs = numpy_backend.run(net.steps, numpy_backend.OPS, {}, game.unparse(few).astype(np.float32))
        assert inputs.shape[1:] == net.steps[-1]["shape"]
        np.testing.assert_array_equal(inputs, sight.encode(sight.see(few)), name)


def test_tensorflow_and_numpy_agree_on_every_kind_of_step():
    from dqn_games.networks import tensorflow_backend

    net, weights, x = every_step()
    assert {step["op"] for step in net.steps} == set(numpy_backend.OPS)
    expected = numpy_backend.run(net.steps, tensorflow_backend.OPS, weights, x).numpy()
    assert numpy_backend.run(net.steps, numpy_backend.OPS, weights, x) == pytest.approx(expected, abs=1e-5)
