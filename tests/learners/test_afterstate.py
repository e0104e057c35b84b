import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from dqn_games import load_agent
from dqn_games.evaluation.rollout import play_games
from dqn_games.games.twenty48.encoders import neighbours
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.learners.afterstate import AfterstateLearner
from dqn_games.runs.config import from_preset
from dqn_games.support.threads import Team
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
from tests.support import bits, random_states, small_config, small_flags, stopped_at

GAME = Twenty48()
SMALL_DEEP = {"network.dense": [32], "parallel_games": 64}


def trained(config, steps):
    run = Run(config, checked_game(config, None))
    train(run.play, steps, config.threads, [], lambda: False)
    return run


@pytest.mark.parametrize(
    ("ending", "targets"),
    [("done", [10 + 12 + 0.5 * 14, 20 + 14 - 0.5 * 30, 0]), ("truncated", [10 + 12 + 0.5 * 14, 20 + 14, 30])],
)
def test_lambda_targets_on_paper_stop_at_a_games_end(ending, targets):
    """V is 10, 20, 30 and the merges pay 0, 2, 4; the game ends; the next one has V = 1000."""
    values, rewards, fitted = iter([10, 20, 30, 1000, 1000]), iter([0, 2, 4, 0, 0]), []

    class Scripted(Twenty48):
        def afterstates(self, boards):
            return np.zeros((1, 4, 4, 4), np.int8), np.full((1, 4), next(rewards), np.float32), np.ones((1, 4), bool)

    value = SimpleNamespace(
        board_values=lambda boards: np.full(len(boards), next(values), np.float32),
        fit=lambda _, targets, rate: fitted.append(float(targets[0])) or (0, 0),
    )
    settings = small_config("strong-2048", learner__horizon=2, learner__trace_decay=0.5).learner
    learner, state = AfterstateLearner(settings, Scripted(), value, 1, Team(1)), random_states(GAME, 1)
    for move in range(5):
        learner.observe(state, learner.act(state), replace(state, **{ending: np.array([move == 2])}), move)
        learner.learn(move)
    assert fitted == targets


def test_it_trains_on_the_move_of_highest_q_which_adds_the_merge():
    run, state = trained(small_config("strong-2048"), 3200), random_states(GAME, 32)
    assert np.array_equal(run.play.learners[0].act(state), run.agent.best(state))
    merged, unmoved = run.agent.q_values([[row] + [[0] * 4] * 3 for row in ([0, 4, 4, 2], [8, 2, 0, 0])])[:, 3]
    assert merged == 8 + unmoved != 8


@pytest.mark.parametrize(
    ("config", "steps"),
    [
        (small_config("strong-2048", parallel_games=256, steps=300_000), 300_000),
        (from_preset("2048", "deep", {**SMALL_DEEP, "learner.learning_rate": 0.003}), 40_000),
    ],
    ids=["tuples", "deep"],
)
def test_training_improves_play(config, steps):
    before, after = (
        play_games(GAME, [trained(config, moves).agent], 30, np.random.default_rng(0)).scores.mean()
        for moves in (0, steps)
    )
    assert after > 1.5 * before


@pytest.mark.parametrize(("games", "threads"), [(1, 16), (257, 2), (2100, 16)])
def test_tuples_learn_the_same_on_any_number_of_threads(games, threads):
    settings = {"game__size": 3, "network__cells": ["0123", "014", "45"], "learner__restart_after": 8}
    configs = (small_config("strong-2048", parallel_games=games, threads=n, **settings) for n in (1, threads))
    one, several = (trained(config, 70 * games).play for config in configs)
    assert one.updates == 65
    np.testing.assert_equal(several.get_state(), one.get_state())


@pytest.mark.parametrize("long", [1, 4, 8])
def test_a_long_try_goes_on_from_its_middle_and_only_first_tries_are_logged(long):
    config = small_config(
        "strong-2048", game__size=2, network__cells=["0123"], parallel_games=1, learner__restart_after=long
    )
    play, boards, first, lengths, restarts = trained(config, 0).play, [], True, [], 0
    for _ in range(400):
        boards.append(play.state.board[0])
        play.move()
        if play.tally.lengths[0]:
            continue
        lengths += [len(boards)] * first
        first = len(boards) < max(long, 2)
        if first:
            assert np.count_nonzero(play.state.board) == 2 and play.state.board.max() <= 2
        else:
            (place,) = [n for n, board in enumerate(boards) if np.array_equal(board, play.state.board[0])]
            assert 0 < place <= len(boards) // 2 <= place + long // 4
            restarts += 1
        boards = []
    assert restarts > 3 and len(lengths) > 3
    assert (play.tally.totals["games"], play.tally.totals["length"]) == (len(lengths), sum(lengths))


@pytest.mark.parametrize(
    "flags",
    [
        small_flags("strong-2048", "game.size=3", "learner.restart_after=8"),
        ["--game=2048", "--preset=deep", "--set=game.size=3", "--set=network.dense=[8]", "--set=parallel_games=32"],
    ],
    ids=["restarts", "deep"],
)
def test_a_resumed_run_is_the_unbroken_one(cli, flags):
    for run, step in (("whole", 4800), ("halves", 2400)):
        with stopped_at(step):
            assert cli("dqn-train", *flags, "--set=eval.every=0", "--set=steps=4800", "--run", run).code == 0
    assert cli("dqn-train", "--resume", "halves", "--set=steps=4800").code == 0
    assert bits("halves") == bits("whole")
    assert np.isfinite(load_agent("whole").q_values([[[2, 2, 0], [4, 0, 0], [0, 0, 0]]])).all()


def test_a_neural_value_is_the_same_under_all_eight_symmetries():
    agent, state = trained(from_preset("2048", "deep", SMALL_DEEP), 0).agent, random_states(GAME, 50)
    q = agent.values(state)
    assert len(np.unique(q)) > 150
    for symmetry in GAME.symmetries:
        assert agent.values(symmetry.turned(state)) == pytest.approx(q[:, symmetry.actions], abs=1e-3)


def test_neighbours_on_paper():
    """2 beside 4 is half, 2 above 64 is at most a quarter, and an empty cell is compared with nothing."""
    (features,) = neighbours(np.array([[[1, 2], [6, 0]]], np.int8))
    assert features.shape == (4 * 17 + 4 * 5,)
    assert np.flatnonzero(features).tolist() == [1, 17 + 2, 34 + 6, 51, 68 + 1, 73 + 0]


def test_coherence_is_refused_for_a_neural_network(cli):
    cli("dqn-train", "--game=2048", "--preset=deep", "--set=learner.coherence=true").refused("coherence", "tuples")


def test_tuples_train_and_search_without_tensorflow():
    script = """
import sys
from dqn_games.runs.config import from_preset
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
config = from_preset("2048", "strong", {"network.cells": ["01"], "parallel_games": 8})
run = Run(config, checked_game(config, None))
train(run.play, 100, 1, [], lambda: False)
from dataclasses import replace
replace(run.agent, search=200).best(run.play.state)
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
