import json
import re

import numpy as np
import pytest

import dqn_games
from tests.support import ROOT

LAB = ROOT / "examples" / "lab.ipynb"


def test_the_lab_holds_no_outputs():
    cells = json.loads(LAB.read_text(encoding="utf-8"))["cells"]
    assert cells and not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_the_labs_check_names_the_rows_that_differ_and_passes_a_right_answer(capsys):
    cells = {cell["id"]: "".join(cell["source"]) for cell in json.loads(LAB.read_text(encoding="utf-8"))["cells"]}
    lab = {"np": np, "dqn_games": dqn_games}
    exec(cells["exercise-code"] + "\n" + cells["check-code"], lab)
    assert "loss, row 2: yours is 4, and 36 is right" in capsys.readouterr().out
    tf = lab["tf"]

    class MasksByZero(dqn_games.DQN):
        low = 0.0

        def target(self, batch, online, frozen):
            next_q = tf.where(batch.next_legal, frozen(batch.next_state), self.low)
            return batch.reward + batch.discount * tf.reduce_max(next_q, axis=1)

        def loss(self, batch, q, y):
            return (y - tf.gather(q, batch.action, batch_dims=1)) ** 2

    assert not lab["check"](MasksByZero)
    assert [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()] == ["target, row 2", "loss"]
    MasksByZero.low = -1e9
    assert lab["check"](MasksByZero)


def test_the_lab_uses_public_names_only():
    code = "".join(line for cell in json.loads(LAB.read_text(encoding="utf-8"))["cells"] for line in cell["source"])
    assert set(re.findall(r"dqn_games\.(\w+)", code)) <= set(dqn_games.__all__)


@pytest.mark.slow
def test_a_short_form_of_the_lab_runs_in_a_jupyter_kernel():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    lab = nbformat.read(LAB, as_version=4)
    (sizes,) = [cell for cell in lab.cells if "parameters" in cell.metadata.get("tags", ())]
    sizes.source = "TABLE_STEPS, DQN_STEPS, GAMES = 40_000, 8_000, 4"
    nbclient.execute(lab, timeout=600)
    shown = [output.get("data", {}) for cell in lab.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in data for data in shown) == 4
    tables = [data["text/html"] for data in shown if "<table" in data.get("text/html", "")]
    assert len(tables) == 5 and "my network" in tables[-2] and "my-name" in tables[-1]
    assert not any("forfeited" in table or "left out" in table for table in tables[-2:])
    assert len(shown) < 40
