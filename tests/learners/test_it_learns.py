"""Seeded and short: after training, each learner plays better than it did before."""

import numpy as np
import pytest

from dqn_games.evaluation.rollout import play_games
from dqn_games.players.baselines import make_baseline
from dqn_games.runs import config
from dqn_games.runs.games import load_game
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
from tests.small_games import ShortPig
from tests.solving import solve
from tests.support import ROOT, small_config


def new_run(game, preset, steps, settings):
    changes = dict(map(config.parse_assignment, settings.split()))
    length = {"steps": steps, "learner.schedule_steps": steps}
    chosen = config.for_game(game, None, {"preset": preset, "threads": 1, **length, **changes})
    return Run(chosen, checked_game(chosen, game))


def before_and_after(run, measure):
    before = measure(run.agent)
    train(run.play, run.config.steps, run.config.threads, [], lambda: False)
    return before, measure(run.agent)


LOOKAHEAD = (
    "parallel_games=64 network.dense=[64,32] learner.horizon=8 learner.buffer_size=2000 learner.batch_size=128 "
    "learner.moves_per_update=48 learner.learning_rate=0.01"
)


def against_negamax(agent):
    players = [agent, make_baseline("negamax:2", agent.game)]
    return play_games(agent.game, players, 200, np.random.default_rng(0), 2).points.mean()


def test_lookahead_improves_at_tic_tac_toe():
    game = load_game(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe")
    before, after = before_and_after(new_run(game, "strong", 15_000, LOOKAHEAD), against_negamax)
    assert after > before + 0.1


def test_lookahead_learns_the_average_of_chance():
    state, exact = solve(ShortPig())

    def error(agent):
        return np.abs(agent.values(state) - exact)[state.legal].mean()

    before, after = before_and_after(new_run(ShortPig(), "strong", 20_000, LOOKAHEAD), error)
    assert after < before / 2.5


def test_full_width_learns_to_stand_up_to_negamax():
    """A run of 600 updates needs a higher rate than the preset's, which is for 11,000."""
    small = (
        "network.width=16 network.blocks=1 parallel_games=64 learner.batch_size=64 learner.moves_per_update=32 "
        "learner.learning_starts=0 learner.buffer_size=1000 learner.learning_rate=0.01"
    )
    before, after = before_and_after(new_run(load_game("connect4"), "strong", 20_000, small), against_negamax)
    assert before < 0.05 and after > 0.15


def test_a_table_nears_the_best_score_of_2x2_2048():
    """Perfect play averages 66.96."""

    def score(agent):
        return play_games(agent.game, [agent], 2000, np.random.default_rng(0)).scores.mean()

    before, after = before_and_after(new_run(load_game("2048"), "tabular", 300_000, ""), score)
    assert before < 58 and after > 63


@pytest.mark.parametrize(
    ("name", "threads", "batch"),
    [("strong", 3, 1), pytest.param("strong", 16, 5, marks=pytest.mark.slow), ("classic", 6, 1)],
)
def test_more_threads_than_boards_learn_what_one_thread_does(name, threads, batch):
    weights = []
    for count in (1, threads):
        chosen = small_config(name, threads=count, learner__batch_size=batch, parallel_games=2)
        run = Run(chosen, checked_game(chosen, None))
        while not run.play.updates:
            train(run.play, run.play.step + 1, count, [], lambda: False)
        weights.append(run.agent.values(run.play.state[:1]))
    assert weights[1] == pytest.approx(weights[0], abs=1e-3)
