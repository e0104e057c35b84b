"""`metrics.csv` and TensorBoard's files, across kills, resumes and spreadsheets."""

import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from dqn_games.runs.metrics import MetricsFile, read_metrics
from tests.support import small_flags

HERE, RUN = Path(), Path("run")
METRICS, RECORD = RUN / "metrics.csv", RUN / "metrics.record"
FLAGS = [*small_flags("tabular", "save.every=1280", "log.every=640", "eval.every=1280", "eval.games=2"), "--run", "run"]

COLUMNS = ["step", "loss_0", "eval_score"]
CLEAN = b"step,loss_0,eval_score\n1000,0.25,\n2000,1.5e-05,0.5\n3000,1234.5,\n"
ROWS = [{"step": 1000, "loss_0": 0.25}, {"step": 2000, "loss_0": 1.5e-5, "eval_score": 0.5}]
ROWS += [{"step": 3000, "loss_0": 1234.5}]
NEXT = {"step": 4000, "loss_0": 2.0}
EDITED = {
    "semicolons": b"sep=;\nstep;loss_0;eval_score\n1.000;0,25;\n2.000;1,50E-05;50%\n3.000;1.234,5;\n",
    "a note": "step,Note,loss_0\n1000,café,0.25\nmean,,=A2\n".encode("cp1252"),
    "Unicode text": CLEAN.decode().replace(",", "\t").encode("utf-16"),
    "no table": b"PK\x03\x04\xff not a table",
}


def with_rows():
    file = MetricsFile(HERE, COLUMNS, 0)
    for row in ROWS:
        file.append(row)
    return file


@pytest.mark.parametrize("form", EDITED)
@pytest.mark.parametrize("during_training", [True, False])
def test_an_edited_file_is_kept_aside_and_costs_no_row(capsys, form, during_training):
    file = with_rows()
    Path("metrics.csv").write_bytes(EDITED[form])
    assert read_metrics(HERE) == ROWS
    (file if during_training else MetricsFile(HERE, COLUMNS, 3000)).append(NEXT)
    assert read_metrics(HERE) == [*ROWS, NEXT] and Path("metrics.csv").read_bytes() == CLEAN + b"4000,2,\n"
    assert Path("metrics-edited-1.csv").read_bytes() == EDITED[form]
    assert "metrics-edited-1.csv" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["metrics.csv", "metrics.record"])
def test_a_line_that_a_power_cut_has_spoiled_costs_no_other(name):
    with_rows()
    Path(name).write_bytes((CLEAN + b"40" if name == "metrics.record" else CLEAN[:-4]) + b"\0\0\0")
    MetricsFile(HERE, COLUMNS, 3000).append(NEXT)
    assert read_metrics(HERE) == [*ROWS, NEXT] and not list(HERE.glob("*edited*"))


def test_a_resume_keeps_a_column_that_it_no_longer_fills():
    with_rows()
    MetricsFile(HERE, ["step", "elo", "loss_0"], 3000).append(NEXT | {"elo": 7})
    assert read_metrics(HERE) == [*ROWS, NEXT | {"elo": 7}] and not list(HERE.glob("*edited*"))


def test_a_run_from_before_the_record_keeps_its_rows_and_those_that_waited():
    Path("metrics.csv").write_bytes(CLEAN)
    Path("metrics-waiting.csv").write_text("step,loss_0,eval_score\n4000,2,\n")
    assert read_metrics(HERE) == [*ROWS, NEXT] and not Path("metrics.record").exists()
    MetricsFile(HERE, COLUMNS, 4000)
    assert Path("metrics.csv").read_bytes() == CLEAN + b"4000,2,\n" and not list(HERE.glob("*edited*"))


@pytest.mark.parametrize("has_record", [True, False])
def test_a_run_resumes_with_every_row_whatever_its_metrics_file_holds(cli, has_record):
    cli("dqn-train", *FLAGS)
    rows = read_metrics(RUN)
    METRICS.write_bytes(edited := METRICS.read_bytes().replace(b",", b";").replace(b".", b","))
    if not has_record:
        RECORD.unlink()
    assert cli("dqn-train", "--resume", "run", "--steps", 4480).code == 0
    *earlier, last = read_metrics(RUN)
    assert Path("run/metrics-edited-1.csv").read_bytes() == edited and last["step"] == 4480
    assert earlier == [pytest.approx(row, rel=1e-5) for row in rows]


def test_after_a_kill_no_step_is_logged_twice_even_in_a_running_tensorboard(cli):
    cli("dqn-train", *FLAGS)
    running = plugin_event_accumulator.EventAccumulator("run").Reload()
    times = [event.wall_time for event in running.Tensors("time/fps")]
    shutil.rmtree("run/step-000000003840")
    with RECORD.open("a") as file:
        file.write("4480,7")
    cli("dqn-train", "--resume", "run", "--steps", 5120)
    rows, steps = read_metrics(RUN), list(range(640, 5121, 640))
    assert [row["step"] for row in rows] == steps and not list(Path("run").glob("*edited*"))
    assert [event.step for event in running.Reload().Tensors("time/fps")] == steps
    events = event_accumulator.EventAccumulator("run").Reload()
    assert [event.wall_time for event in events.Scalars("time/fps")][:4] == times[:4]
    assert [event.step for event in events.Scalars("eval/mean_reward")] == [1280, 2560, 3840, 5120]
    assert events.Scalars("train/loss")[-1].value == pytest.approx(rows[-1]["loss_0"], rel=1e-5)
