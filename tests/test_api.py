"""`train`, `evaluate` and `plot`, against the commands."""

import gc
import json
import signal
import subprocess
import sys
import weakref
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import dqn_games
from dqn_games.runs.metrics import read_metrics
from dqn_games.training import trainer
from tests.support import bits

SETTINGS = {"steps": 4096, "log.every": 1024, "eval.every": 0, "parallel_games": 64}
SETTINGS |= {"learner.batch_size": 64, "learner.moves_per_update": 64}


def train(run="run", **more):
    return dqn_games.train("connect4", preset="tabular", run=run, **{"settings": SETTINGS, **more})


def leftmost(boards):
    return (boards[:, 0] == 0).argmax(axis=1)


def test_the_functions_give_the_commands_bits(cli, capsys):
    agent = train(settings={**SETTINGS, "seed": np.int64(3), "learner": {"gamma": 0.5}})
    assert capsys.readouterr().out == ""
    flags = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    cli("dqn-train", "--preset", "tabular", *flags, "--seed", 3, "--gamma", 0.5, "--run", "typed")
    assert bits("run") == bits("typed")

    card = dqn_games.evaluate(agent, opponents=["negamax:2"], games=6, seed=1)
    command = ["dqn-eval", agent.name, "--opponent", "negamax:2", "--games", 6, "--seed", 1]
    assert card == json.loads(cli(*command, "--json").out)
    assert str(card) + "\n" == cli(*command).out


def test_analyze_and_tournament_give_the_commands_objects(cli):
    analysis = dqn_games.analyze("negamax:2", moves="12121")
    assert analysis["best"] == "1"  # the only move that does not lose
    assert analysis == json.loads(cli("dqn-analyze", "--agent", "negamax:2", "--moves", "12121", "--json").out)
    table = dqn_games.tournament(["random", "negamax:2"], games=4)
    assert table == json.loads(cli("dqn-tournament", "random", "negamax:2", "--games", 4, "--json").out)


def test_tournament_is_still_the_function_once_its_package_is_imported():
    code = "import dqn_games, dqn_games.tournaments.standings; assert callable(dqn_games.tournament)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_card_displays_as_a_table_in_which_names_stay_text():
    def rival(boards):
        return leftmost(boards)

    rival.__name__ = rival.__qualname__ = "<b>"
    page = dqn_games.evaluate(leftmost, opponents=rival, games=2, opening_moves=1)._repr_html_()
    assert ">&lt;b&gt;</td>" in page and "1 random opening move," in page


def test_a_plot_is_a_figure_that_jupyter_can_show_and_writes_no_file():
    figure = dqn_games.plot(train())
    assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")
    assert list(figure.axes[0].lines[0].get_xdata()) == [1024, 2048, 3072, 4096]
    assert not list(Path().rglob("*.png"))


def test_a_callback_gets_each_row_and_may_stop_a_run_that_then_resumes_exactly():
    rows = []
    assert train(callback=lambda row: rows.append(row) or row["step"] < 2048).steps == 2048
    assert train(resume=True, callback=rows.append).steps == 4096
    assert rows == [pytest.approx(row, rel=1e-6) for row in read_metrics(Path("run"))]
    train("whole")
    assert bits("run") == bits("whole")


@pytest.mark.parametrize(
    ("callback", "raised"),
    [(lambda row: signal.raise_signal(signal.SIGINT), KeyboardInterrupt), (lambda row: row["typo"], KeyError)],
)
def test_an_interrupt_or_a_callbacks_failure_is_raised_once_the_run_is_saved(callback, raised):
    with pytest.raises(raised):
        train(callback=callback)
    assert 1024 <= bits("run")["step"] < 2048
    assert dqn_games.train(resume="run").steps == 4096


def test_threads_can_train_side_by_side():
    with ThreadPoolExecutor(2) as pool:
        assert [agent.steps for agent in pool.map(train, "ab")] == [4096, 4096]
    assert bits("a") == bits("b")


def test_the_agent_keeps_nothing_of_the_training_alive(monkeypatch):
    learners = []
    monkeypatch.setattr(trainer, "summary", lambda run: learners.append(weakref.ref(run.play.learners[0])))
    gc.disable()
    try:
        agent = train()
    finally:
        gc.enable()
    assert agent.trained and learners[0]() is None


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: train(settings={"gama": 1}), "learner.gamma"),
        (lambda: train(settings=["steps=5"]), "dict of dotted keys"),
        (lambda: train(max_time=-1), "not a time"),
        (lambda: train(callback=3), "callback is a function"),
        (lambda: train(run=5), "not a path"),
        (lambda: train(resume="other"), "`run` is for a new run"),
        (lambda: train(init="random"), "no weights"),
        (lambda: dqn_games.evaluate("random", games=0), "games"),
        (lambda: dqn_games.evaluate("random", seed=1.5), "seed"),
        (lambda: dqn_games.plot([]), "no run"),
        (lambda: dqn_games.plot("nowhere"), "not a run folder"),
    ],
)
def test_bad_input_is_a_value_error_and_makes_no_folder(call, words):
    with pytest.raises(ValueError, match=words):
        call()
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_in_a_jupyter_kernel_progress_is_one_output_and_the_stop_button_saves():
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(startup_timeout=300)

    def cell(code, then=lambda messages: None):
        """The kernel's messages, by their type."""
        messages = defaultdict(list)

        def heard(message):
            messages[message["msg_type"]].append(message["content"])
            then(messages)

        client.execute_interactive(code, output_hook=heard, timeout=300, allow_stdin=False, stop_on_error=False)
        return messages

    def press_stop(messages):
        if len(messages["update_display_data"]) == 2 and not messages["pressed"]:
            messages["pressed"].append(manager.interrupt_kernel())

    try:
        settings = {**SETTINGS, "steps": 10**9}
        shown = cell(f"import dqn_games; dqn_games.train('connect4', 'tabular', 'run', {settings})", press_stop)
        assert [error["ename"] for error in shown["error"]] == ["KeyboardInterrupt"] and bits("run")["step"] > 0
        (bar,) = shown["display_data"]
        assert "<progress" in bar["data"]["text/html"]
        assert "".join(stream["text"] for stream in shown["stream"]).count("\n") <= 4
        assert "<table>" in cell("dqn_games.evaluate('run', games=2)")["execute_result"][0]["data"]["text/html"]
        assert "image/png" in cell("dqn_games.plot('run')")["execute_result"][0]["data"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
