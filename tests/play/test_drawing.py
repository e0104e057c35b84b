from pathlib import Path

import numpy as np
import pygame
import pytest

from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.slides import TILES
from dqn_games.play.views.twenty48 import slides
from tests.support import bits, random_states, small_flags


def test_sliding_tiles_land_where_the_rules_put_them():
    game = Twenty48()
    for board in random_states(game, 40).board:
        for action, after in enumerate(game.afterstates(board[None])[0][0]):
            landed = np.zeros((4, 4), int)
            for start, end in slides(board, action):
                landed[end] += TILES[board[start]]
            assert np.array_equal(landed, TILES[after])


@pytest.mark.parametrize("closed", [False, True])
def test_render_changes_no_weight_and_closing_its_window_keeps_the_run(cli, monkeypatch, closed):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    if closed:
        monkeypatch.setattr(pygame.event, "get", lambda: [pygame.event.Event(pygame.QUIT)])
    cli("dqn-train", *small_flags("strong", "log.every=32"), "--run", "plain")
    result = cli("dqn-train", *small_flags("strong", "log.every=32"), "--run", "shown", "--render")
    assert result.code == 0 and ("training goes on" in result.err) == closed
    assert bits("shown") == bits("plain")


def test_a_plot_groups_seeds_and_keeps_names_as_text(cli):
    runs = {"$a^$": ["seed=0"], "b": ["seed=1"], "_&c;": ["learner.gamma=0.5"]}
    for name, changes in runs.items():
        cli("dqn-train", *small_flags("tabular", "log.every=500", *changes), "--run", name)
    assert cli("dqn-plot", *runs, "-o", "all.svg").out == "all.svg\n"
    svg = Path("all.svg").read_text(encoding="utf-8")
    assert "$a^$, b (learner.gamma=0.95, mean and 95% interval of 2 seeds)" in svg
    assert "_&amp;c; (learner.gamma=0.5)" in svg
    cli("dqn-plot", "absent").refused("not a run folder")
    cli("dqn-plot", "b", "-o", "plot.doc").refused(".png")
