import hashlib

import cv2
import numpy as np
import pygame
import pytest

from dqn_games.games.connect4 import frame
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.rules import Twenty48
from tests.support import played

SIZES = [(6, 7), (4, 4), (4, 12), (12, 5), (11, 9), (12, 12)]


@pytest.mark.parametrize(
    "game", [*(ConnectFour(*size) for size in SIZES), *map(Twenty48, (2, 3, 4))], ids=lambda g: f"{g.name}{g.shape}"
)
def test_the_atlas_equals_full_rendering_byte_for_byte(game):
    boards = np.random.default_rng(0).integers(game.cell_values, size=(25, *game.shape), dtype=np.int8)
    assert np.array_equal(game.encoders()["pixels"]()(boards), game.encoders()["pixels_drawn"]()(boards))


def test_the_observation_is_the_recipes_reduction_of_a_700x700_frame():
    game = ConnectFour()
    boards = played(game, "4435267").board
    bgr = pygame.surfarray.array3d(frame.draw(boards[0])).transpose(1, 0, 2)[..., ::-1]
    assert bgr.shape == (700, 700, 3)
    expected = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), (60, 60), interpolation=cv2.INTER_CUBIC)
    observed = game.encoders()["pixels"]()(boards)
    assert (observed.shape, observed.dtype) == ((1, 60, 60, 1), np.uint8)
    # OpenCV's own rounding of bytes differs between CPUs, in a few pixels.
    differences = np.abs(observed[0, :, :, 0].astype(int) - expected)
    assert differences.max() <= 1 and differences.sum() < 20


@pytest.mark.parametrize(("moves", "shown"), [("2255", "2255"), ("435", "1435")])
def test_the_movers_discs_take_the_first_players_colour(moves, shown):
    """After one extra disc in column 1, since removed, the players have changed places."""
    game = ConnectFour()
    expected = played(game, shown).board
    expected[..., 0] = 0
    seen = game.encoders()["pixels_mover"]()(played(game, moves).board)
    assert np.array_equal(seen, game.encoders()["pixels_drawn"]()(expected))


@pytest.fixture(params=[True, False], ids=["with IPP", "without IPP, as on Arm"])
def _either_cpu(request):
    had = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(request.param)
    yield
    cv2.ipp.setUseIPP(had)


@pytest.mark.usefixtures("_either_cpu")
@pytest.mark.parametrize(("game", "digest"), [(ConnectFour(), "d23dcdd99364b290"), (Twenty48(), "33a47ddb9a73cb64")])
def test_the_frames_that_stored_agents_learned_on_never_change(game, digest):
    boards = (np.arange(3 * np.prod(game.shape)) * 7 // 5 % game.cell_values).reshape(3, *game.shape)
    assert hashlib.sha256(game.encoders()["pixels_drawn"]()(boards).tobytes()).hexdigest()[:16] == digest
