"""A small frame is recorded large and sharp."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dqn_games

CHECKS = """
import gymnasium, numpy as np

class Checks(gymnasium.Env):
    '''Its frame is 7 x 11 cells of red and green, in floats from 0 to 1.'''
    metadata = {"render_modes": ["rgb_array"]}
    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return self.steps, 0.0, self.steps == 2, False, {}

    def render(self):
        return 255 * np.eye(3)[(np.indices((7, 11)).sum(axis=0) + self.steps) % 2]
"""


@pytest.mark.parametrize("sees_pixels", [False, True])
def test_every_pixel_of_a_small_frame_becomes_a_square_of_one_size(cli, sees_pixels):
    Path("checks.py").write_text(CHECKS)
    game, agent = "gym:checks.py:Checks", "random"
    if sees_pixels:
        settings = {"steps": 8, "parallel_games": 4, "eval.every": 0, "learner.learning_starts": 99}
        settings["game.colour"] = False  # so that only the game is red, and not the picture of what the agent sees
        agent = dqn_games.train(game, "pixels", settings=settings).name
    assert cli("dqn-play", "--game", game, "--agent", agent, "--display", "none", "--record", "a.gif").code == 0
    with Image.open("a.gif") as gif:
        pixels = np.array(gif.convert("RGB"))
    rows, columns = np.nonzero((pixels == (255, 0, 0)).all(axis=2))
    drawn = pixels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    zoom = len(drawn) // 7
    frame = 255 * np.eye(3)[np.indices((7, 11)).sum(axis=0) % 2]
    assert zoom > 30 and np.array_equal(drawn, frame.repeat(zoom, axis=0).repeat(zoom, axis=1))


def test_a_colour_that_only_one_frame_has_is_kept(cli):
    last_line = CHECKS.splitlines()[-1]
    flash = f"{last_line.replace('return', 'frame =')}\n        frame[3, 3, 2] = 255 * (self.steps == 13)"
    flash += "\n        return frame"
    source = CHECKS.replace("Discrete(3)", "Discrete(41)").replace("== 2,", "== 40,").replace(last_line, flash)
    Path("checks.py").write_text(source)
    cli("dqn-play", "--game", "gym:checks.py:Checks", "--agent", "random", "--display", "none", "--record", "a.gif")
    with Image.open("a.gif") as gif:
        gif.seek(13)
        pixels = np.array(gif.convert("RGB"), int)
    assert (np.abs(pixels - (0, 255, 255)).max(axis=2) < 16).sum() > 30**2
