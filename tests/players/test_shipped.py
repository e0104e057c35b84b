import numpy as np
import pytest

import dqn_games
from dqn_games.evaluation.matches import play_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.players.baselines import make_baseline

GAME = ConnectFour()


def test_the_shipped_connect_four_agents_are_as_strong_as_the_manual_says():
    """Each floor is well below the figure in the results, and above an untrained network's."""
    for preset, opponent, floor in [
        ("long", "negamax:4", 0.93),
        ("strong", "negamax:4", 0.93),
        ("pixels", "negamax:2", 0.75),
        ("classic", "negamax:2", 0.08),
    ]:
        players = [dqn_games.load_agent(f"pretrained:{preset}"), make_baseline(opponent, GAME)]
        assert play_games(GAME, players, 100, np.random.default_rng(0), 2).points.mean() > floor, preset


@pytest.mark.parametrize(("preset", "floor"), [("classic", 4500), ("strong", 70_000), ("long", 110_000)])
def test_the_shipped_2048_agents_are_as_strong_as_the_manual_says(preset, floor):
    agent = dqn_games.load_agent(f"pretrained:{preset}", "2048")
    assert play_games(agent.game, [agent], 20, np.random.default_rng(0)).scores.mean() > floor
