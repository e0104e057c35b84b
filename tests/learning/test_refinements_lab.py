"""The lab of refinements, the ε that waits, and the health of Connect Four's textbook learner."""

import pytest

from dqn_games.evaluation.symptoms import network_signs, random_trial
from dqn_games.games.names import load_game
from dqn_games.runs import config
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game


def new_run(game, settings):
    chosen = config.for_game(game, None, {"preset": "dqn", **settings})
    return Run(chosen, checked_game(chosen, game))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_connect_fours_dqn_does_not_die(seed):
    """Early targets are nearly all 0. Too high a rate fits them by switching the last layer's ReLUs off for good."""
    run = new_run(load_game("connect4"), {"seed": seed})
    positions = random_trial(run.game, run.config.learner)[1]
    for step in (25_000, 35_000, 50_000):
        train(run.play, step, 1, [], lambda: False)
        signs = network_signs(run.agent, positions)
        assert signs["q_spread"] > 0.05 and signs["dead_units"] < 0.3, step
