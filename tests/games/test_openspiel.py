import json
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.runs import config
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
from tests.games.test_own_games import OTHELLO, tiny
from tests.support import bits, stopped_at

pytestmark = pytest.mark.slow


def test_every_registered_game_trains_or_is_refused_in_a_line(capfd):
    import pyspiel

    trained, small = [], {"parallel_games": 2, "network.dense": [4], "learner.batch_size": 2, "threads": 1}
    for name in pyspiel.registered_names():
        try:
            game = load_game(f"openspiel:{name}")
        except InputError as error:
            assert name in str(error) and "\n" not in str(error)
            continue
        chosen = config.for_game(game, None, {**small, "learner.learning_starts": 0, "learner.moves_per_update": 8})
        run = Run(chosen, checked_game(chosen, game))
        train(run.play, 64, 1, [], lambda: False)
        assert run.play.updates, name
        trained.append(name)
    assert {"othello", "mancala", "backgammon", "chess", "2048"} <= set(trained) and len(trained) > 30
    assert all("has known issues" in line for line in capfd.readouterr().err.splitlines())


def test_openspiels_warning_of_a_faulty_game_is_passed_on_and_its_errors_are_not_repeated(capfd):
    load_game("openspiel:quoridor")
    assert capfd.readouterr().err.count("'quoridor' has known issues") == 1
    with pytest.raises(InputError, match="Unknown parameter"):
        load_game("openspiel:othello(rows=3)")
    assert capfd.readouterr().err == ""


def test_a_game_written_in_python_is_played_by_a_file_in_a_process_of_its_own():
    Path("me.py").write_text("def play(states):\n    return [state.legal_actions()[0] for state in states]")
    result = dqn_games.tournament(["me.py:play", "negamax:2"], "openspiel:python_tic_tac_toe", games=4)
    assert result["ranking"][0]["agent"] == "negamax:2" and not result["faults"] and not result["left_out"]


@pytest.mark.parametrize("game", ["openspiel:pig(winscore=10)", "openspiel:dots_and_boxes(num_rows=2, num_cols=2)"])
def test_a_game_resumes_exactly_and_is_evaluated_and_searched_without_being_named_again(cli, game):
    import pyspiel

    flags = tiny(game, "strong", "learner.horizon=5")
    assert cli("dqn-train", *flags, "--steps", 320, "--run", "whole").code == 0
    with stopped_at(112):
        cli("dqn-train", *flags, "--steps", 320, "--run", "parts")
    cli("dqn-train", "--resume", "parts", "--steps", 320)
    assert bits("parts") == bits("whole")
    card = json.loads(cli("dqn-eval", "whole", "--games", 2, "--search", 10, "--json").out)
    assert [match["opponent"] for match in card["matches"]][:2] == ["random", "mcts:100"]
    state = pyspiel.load_game(game.partition(":")[2].replace(" ", "")).new_initial_state()
    assert dqn_games.load_agent("whole").act([state])[0] in state.legal_actions()
    with pytest.raises(ValueError, match="pyspiel states"):
        dqn_games.load_agent("whole").act(np.zeros((1, 3)))


@pytest.mark.parametrize(
    ("string", "why"),
    [
        ("kuhn_poker", "hides information"),
        ("matrix_rps", "do not take turns"),
        ("pig(players=3)", "3 players"),
        ("othelo", "did you mean 'othello'"),
        ("othello(rows=3)", "Unknown parameter"),
    ],
)
def test_what_cannot_work_says_why(cli, string, why):
    cli("dqn-train", "--game", f"openspiel:{string}").refused(why)


def test_the_othello_example_has_openspiels_rules():
    ours, theirs, rng = load_game(OTHELLO), load_game("openspiel:othello"), np.random.default_rng(0)
    a, b = ours.start(100, rng), theirs.start(100, rng)
    while len(a):
        actions = np.where(a.legal, rng.random(a.legal.shape), -1).argmax(axis=1)
        a, b = ours.step(a, actions, rng), theirs.step(b, actions, rng)
        assert np.array_equal(a.legal, b.legal) and np.array_equal(a.rewards, b.rewards)
        a, b = a[~a.done], b[~b.done]


def test_random_playouts_give_the_known_chances_of_tic_tac_toe():
    """After X takes the centre, random moves let X win 97 games in 140, and O 27. So O's mean gain is -0.5."""
    game, rng = load_game("openspiel:tic_tac_toe"), np.random.default_rng(0)
    state = game.step(game.start(4000, rng), np.full(4000, 4), rng)
    assert game.playouts(state, rng).mean() == pytest.approx(-0.5, abs=0.04)
    assert state.extra[0, 0].history() == [4]
