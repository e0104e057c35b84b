"""The presets `dqn` and `rainbow` as wholes: they learn, resume and export."""

from types import SimpleNamespace

import numpy as np
import pytest

from dqn_games.evaluation.symptoms import greedy_play
from dqn_games.games.game import with_move_limit
from dqn_games.runs import config
from dqn_games.support.errors import InputError
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
from tests.small_games import Bet, Boxes, Corridor, Loot
from tests.solving import solve
from tests.support import bits, stopped_at

QUICK = {
    "parallel_games": 64,
    "learner.batch_size": 64,
    "learner.moves_per_update": 64,
    "learner.learning_starts": 0,
    "learner.epsilon_updates": 100,
    "learner.learning_rate": 0.01,
    "learner.gamma": 1.0,
}


def new_run(game, preset, steps, changes={}):  # noqa: B006
    settings = config.for_game(game, None, {"preset": preset, **QUICK, "learner.schedule_steps": steps, **changes})
    return Run(settings, checked_game(settings, game))


def advance(run, steps):
    train(run.play, steps, 1, [], lambda: False)


@pytest.mark.parametrize(
    ("preset", "changes", "left"),
    [("dqn", {}, 0.5), ("rainbow", {"network.atoms": 9, "network.noise": 0.01, "learner.n_step": 2}, 0.8)],
)
def test_training_improves_play_with_repeated_turns_and_rewards_on_the_way(preset, changes, left):
    """What a move gives away is measured against exact values, in every position of dots and boxes.

    Atoms, noise and longer returns each slow the first few hundred updates, which are all that fit in a test.
    """
    state, exact = solve(Boxes())
    small = {"network.dense": [64], "learner.target_every": 4, "network.support": [-4, 4]}
    run = new_run(Boxes(), preset, 40_000, small | changes)

    def given_away():
        return (np.nanmax(exact, axis=1) - exact[np.arange(len(state)), run.agent.best(state)]).mean()

    before = given_away()
    advance(run, 40_000)
    assert given_away() < before * left


@pytest.mark.parametrize("game", [Bet(), Loot()])
def test_one_table_for_both_seats_finds_the_exact_values_even_from_random_play(game):
    state, exact = solve(game)
    table = {"network.kind": "table", "learner.target_every": 0, "learner.loss": "squared", "learner.n_step": 3}
    explore = {"learner.epsilon_final": 0.7, "learner.learning_rate": 0.2}
    advance(run := new_run(game, "dqn", 20_000, table | explore), 20_000)
    assert run.agent.values(state) == pytest.approx(exact, abs=0.12)


def test_a_seats_own_table_takes_the_other_seats_value_where_a_game_is_cut():
    """Loot's first move pays ±0.75. The second seat never moves here, so its values stay as they are set."""
    table = {"network.kind": "table", "learner.target_every": 0, "learner.loss": "squared", "learner.both_seats": False}
    run = new_run(Loot(), "dqn", 0, table | {"game.move_limit": 1, "learner.learning_rate": 1.0})
    run.play.learners[1].q._q[:] = 2
    advance(run, 256)
    assert run.agent.values(Loot().start(1, None)).tolist() == [[-2.75, -1.25]]


def test_rainbow_resumes_to_the_same_bits(cli):
    small = "network.width=4 network.blocks=1 parallel_games=8 learner.batch_size=8 learner.moves_per_update=16"
    small += " learner.learning_starts=0 learner.buffer_size=100 learner.schedule_steps=400 eval.every=0"
    flags = ["--game", "connect4", "--preset", "rainbow", *(f"--set={setting}" for setting in small.split())]
    assert cli("dqn-train", *flags, "--steps", 320, "--run", "whole").code == 0
    with stopped_at(176):
        cli("dqn-train", *flags, "--steps", 320, "--run", "parts")
    cli("dqn-train", "--resume", "parts", "--steps", 320)
    assert bits("parts") == bits("whole")
    assert bits("whole")["agents"]["0"]["progress"]["updates"] > 15


@pytest.mark.parametrize(
    ("preset", "changes", "words"),
    [
        ("rainbow", {"network.support": [1, -1]}, "lowest return"),
        ("rainbow", {"network.output": "tanh"}, "linear"),
        ("rainbow", {"learner.epochs": 1}, "learner.epochs = 0"),
        ("dqn", {"learner.epochs": 1, "network.noise": 0.5}, "learner.epochs = 0"),
        ("dqn", {"learner.target_every": 0, "learner.target_share": 0.1}, "needs a target network"),
        ("dqn", {"learner.bootstrap_terminal": True}, "a learner per seat"),
        ("strong", {"network.noise": 0.5}, "dqn learner"),
    ],
)
def test_parts_that_do_not_fit_are_refused(preset, changes, words):
    with pytest.raises(InputError, match=words):
        checked_game(config.from_preset("connect4", preset, changes), None)


def steady_agent(game, q, networks=1):
    learner = SimpleNamespace(reward="score", gamma=0.5)
    return SimpleNamespace(
        game=game,
        config=SimpleNamespace(learner=learner),
        q_functions=[None] * networks,
        values=lambda state: np.tile(q, (len(state), 1)),
    )


def test_predicted_and_earned_on_paper():
    rng = np.random.default_rng(0)
    walked = np.mean(0.5 ** np.arange(29))
    assert greedy_play(steady_agent(Corridor(), [0, 3.0]), 2, rng) == pytest.approx((3, walked, 1))
    cut = steady_agent(with_move_limit(Corridor(), 2), [8.0, 0])
    assert greedy_play(cut, 1, rng) == pytest.approx((8, (2 + 4) / 2, 0))


@pytest.mark.parametrize(
    ("networks", "earned"), [(1, [0.75 - 0.25 / 4, 0.25 / 2, -0.25]), (2, [0.75 - 0.25 / 2, 0.25, -0.25])]
)
def test_what_two_seats_earned_on_paper(monkeypatch, networks, earned):
    monkeypatch.setattr("dqn_games.evaluation.symptoms.default_opening", lambda game: 0)
    found = greedy_play(steady_agent(Loot(), [0, 1.0], networks), 2, np.random.default_rng(0))
    assert (found.predicted, found.earned) == pytest.approx((1, np.mean(earned)))
