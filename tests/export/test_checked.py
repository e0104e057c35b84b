"""An export that does not give the agent's Q-values leaves no file."""

from pathlib import Path

import pytest

from dqn_games.export import description, web_page
from tests.support import small_flags


@pytest.mark.parametrize(
    ("format_", "name"),
    [
        ("kaggle", "a.py"),
        ("html", "a.html"),
        ("savedmodel", "a"),
        pytest.param("onnx", "a.onnx", marks=pytest.mark.slow),
    ],
)
def test_an_export_with_other_values_is_refused(cli, monkeypatch, format_, name):
    weights_of = description.weights_of

    def spoiled(networks):
        weights = weights_of(networks)
        return {**weights, "0/output/biases": weights["0/output/biases"] + 0.1}

    monkeypatch.setattr(description, "weights_of", spoiled)
    cli("dqn-export", "pretrained:strong", "--format", format_, "-o", name).refused("agent's Q-values", format_)
    assert not list(Path().iterdir())


def test_a_page_for_2048_with_other_values_is_refused(cli, monkeypatch):
    q_function = web_page._q_function

    def spoiled(agent):
        data = q_function(agent)
        return {**data, "weights": {name: 1.1 * values for name, values in data["weights"].items()}}

    monkeypatch.setattr(web_page, "_q_function", spoiled)
    cli("dqn-export", "pretrained:classic", "--game", "2048", "-o", "a.html", "--format", "html").refused("Q-values")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["strong-2048", "tabular-2048"])
def test_a_page_with_other_tables_is_refused(cli, monkeypatch, name):
    cli("dqn-train", *small_flags(name), "--run", "run")
    assert cli("dqn-export", "run", "-o", "good.html", "--format", "html").code == 0
    sparse_tables = web_page._sparse_tables

    def spoiled(stored):
        return [{**table, "values": table["values"] + 1} for table in sparse_tables(stored)]

    monkeypatch.setattr(web_page, "_sparse_tables", spoiled)
    cli("dqn-export", "run", "-o", "a.html", "--format", "html").refused("Q-values")
    assert not Path("a.html").exists()
