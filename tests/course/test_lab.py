import json

import pytest

from tests.support import ROOT

LAB = ROOT / "examples" / "lab.ipynb"


def test_the_lab_holds_no_outputs():
    cells = json.loads(LAB.read_text(encoding="utf-8"))["cells"]
    assert cells and not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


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
    assert len(tables) == 4 and "my network" in tables[-1]
    assert "forfeited" not in tables[-1] and "left out" not in tables[-1]
    assert len(shown) < 40
