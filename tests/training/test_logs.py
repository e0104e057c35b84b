"""`metrics.csv` and TensorBoard's files, across kills, resumes and spreadsheets."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from dqn_games.runs.metrics import MetricsFile, read_rows
from tests.support import small_flags

METRICS = Path("run/metrics.csv")
FLAGS = [*small_flags("tabular", "save.every=1280", "log.every=640", "eval.every=1280", "eval.games=2"), "--run", "run"]

COLUMNS = ["step", "loss_0", "eval_score"]
CLEAN = "step,loss_0,eval_score\n1000,0.25,\n2000,1.5e-05,0.5\n3000,1234.5,\n"
ROWS = [{"step": 1000, "loss_0": 0.25}, {"step": 2000, "loss_0": 1.5e-5, "eval_score": 0.5}]
ROWS += [{"step": 3000, "loss_0": 1234.5}]
NEXT = {"step": 4000, "loss_0": 2.0}
SAVED = {
    "trailing cells lost": CLEAN.replace(",\n", "\n").rstrip().encode(),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons": b"sep=;\nstep;loss_0;eval_score\n1.000;0,25;\n2.000;1,50E-05;50%\n3.000;1.234,5;\n",
    "thousands": b'Step,Loss_0,Eval score\n"1,000",0.25,\n2.00E+03,0.000015,0.5\n"3,000","1,234.50",\n',
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "one cell a line": re.sub("(.+)", r'"\1"', CLEAN).encode(),
    "title, sorted, moved": b"My run,,\n,,\neval_score,step,loss_0\n,3000,1234.5\n0.5,2000,1.5e-5\n,1000,.25\n,,\n",
    "wide digits": CLEAN.replace("0.25", "\uff10\uff0e\uff12\uff15").encode(),
    "a cut line": CLEAN.encode() + b"40\0\0\0",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_row_survives_a_spreadsheet(form):
    path = Path("metrics.csv")
    path.write_bytes(SAVED[form])
    assert read_rows(path) == ROWS
    MetricsFile(path, COLUMNS, 3000).append(NEXT)
    assert read_rows(path) == [*ROWS, NEXT]
    assert form == "a cut line" or Path("metrics-edited-1.csv").read_bytes() == SAVED[form]


def test_added_columns_and_lines_stay_as_they_were_typed():
    path = Path("metrics.csv")
    path.write_bytes("step;Note;loss_0\n1000;café, 007;0,25;x\n2000;=A2;#N/A\nmean;;0,5\n".encode("cp1252"))
    MetricsFile(path, COLUMNS, 2000).append(NEXT)
    lines = list(csv.reader(path.read_bytes().removeprefix(b"\xef\xbb\xbf").decode("cp1252").splitlines()))
    assert lines == [
        ["step", "Note", "loss_0", "", "eval_score"],
        ["1000", "café, 007", "0.25", "x", ""],
        ["2000", "=A2", "#N/A", "", ""],
        ["mean", "", "0.5", "", ""],
        ["4000", "", "2", "", ""],
    ]


def test_a_spreadsheet_that_saves_during_training_loses_no_row():
    path = Path("metrics.csv")
    file = MetricsFile(path, COLUMNS, 0)
    for row in ROWS:
        file.append(row)
    path.write_text("step;loss_0;eval_score;mine\n1000;0,25;;7\n")
    file.append(NEXT)
    assert read_rows(path) == [ROWS[0] | {"mine": 7}, *ROWS[1:], NEXT]


@pytest.mark.parametrize("data", [CLEAN.replace(",", ";").encode(), b"PK\x03\x04\xff not a table"])
def test_a_run_resumes_whatever_its_metrics_file_holds(cli, data):
    cli("dqn-train", *FLAGS)
    METRICS.write_bytes(data)
    assert cli("dqn-train", "--resume", "run", "--steps", 4480).code == 0
    assert Path("run/metrics-edited-1.csv").read_bytes() == data and read_rows(METRICS)[-1]["step"] == 4480


def test_after_a_kill_no_step_is_logged_twice_even_in_a_running_tensorboard(cli):
    cli("dqn-train", *FLAGS)
    running = plugin_event_accumulator.EventAccumulator("run").Reload()
    times = [event.wall_time for event in running.Tensors("time/fps")]
    shutil.rmtree("run/step-000000003840")
    with METRICS.open("a") as file:
        file.write("4480,7")
    cli("dqn-train", "--resume", "run", "--steps", 5120)
    rows, steps = read_rows(METRICS), list(range(640, 5121, 640))
    assert [row["step"] for row in rows] == steps and not list(Path("run").glob("*edited*"))
    assert [event.step for event in running.Reload().Tensors("time/fps")] == steps
    events = event_accumulator.EventAccumulator("run").Reload()
    assert [event.wall_time for event in events.Scalars("time/fps")][:4] == times[:4]
    assert [event.step for event in events.Scalars("eval/mean_reward")] == [1280, 2560, 3840, 5120]
    assert events.Scalars("train/loss")[-1].value == pytest.approx(rows[-1]["loss_0"], rel=1e-5)
