"""`dqn-plot --metric LABEL=RUN`, against the runs' own CSV files and against where things are drawn."""

import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import dqn_games

SMALL = {"steps": 12_288, "eval.every": 0, "log.every": 4096}
AWKWARD = ["$5 or $6^", "_first", "学习率很高的智能体" * 8, "a very long label " * 20, "W" * 90, "lr=0.1"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, changes in {"a0": {}, "a1": {}, "b0": {"learner.gamma": 0.5}}.items():
        dqn_games.train("2048", "tabular", folder / name, {**SMALL, **changes, "seed": int(name[1])})
    return folder


@pytest.fixture(autouse=True)
def _runs_here(trained, _in_an_empty_folder_with_no_display):
    shutil.copytree(trained, Path.cwd(), dirs_exist_ok=True)


def column(run, name):
    return [float(row[name]) for row in csv.DictReader(Path(run, "metrics.csv").read_text().splitlines())]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def texts_in(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_one_metric_is_one_panel_as_wide_as_a_column(cli):
    figure = dqn_games.plot(["fast=a0", "slow=b0"], metrics="score")
    (axes,) = figure.axes
    assert legend(figure) == ["fast", "slow"] and figure.get_figwidth() * 2.54 == pytest.approx(8.5, abs=0.05)
    assert [list(line.get_ydata()) for line in axes.lines] == [column("a0", "score"), column("b0", "score")]
    assert min(text.get_fontsize() for text in [*axes.get_yticklabels(), *figure.legends[0].get_texts()]) >= 8

    for output in ("x.png", "x.svg", "x.pdf"):
        assert cli("dqn-plot", "--metric", "score", "fast=a0", "slow=b0", "-o", output).out == f"{output}\n"
    with Image.open("x.png") as image:
        assert image.width >= 1000
    assert {"fast", "slow"} <= set(texts_in("x.svg")) and Path("x.pdf").read_bytes().startswith(b"%PDF")


def test_metrics_come_in_the_order_given_and_any_column_is_one():
    figure = dqn_games.plot("a0", metrics=["games", "Loss", "games"])
    assert [axes.get_title() for axes in figure.axes] == ["games", "Loss"]
    assert list(figure.axes[0].lines[0].get_ydata()) == column("a0", "games")


def test_runs_with_one_label_share_a_band_even_if_they_are_unlike(capsys):
    figure = dqn_games.plot({"all": ["a0", Path("a1"), "b0", "a0"], "one": "a0"}, metrics="score")
    scores = [column(run, "score")[-1] for run in ("a0", "a1", "b0")]
    (axes,) = figure.axes
    steps, heights = axes.collections[0].get_paths()[0].vertices.T
    band = heights[steps == steps.max()]
    assert (band.min(), band.max()) == pytest.approx(tuple(stats.ttest_1samp(scores, 0).confidence_interval()))
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(np.mean(scores))
    assert legend(figure) == ["all", "one"] and "learner.gamma" in capsys.readouterr().err


def test_seeds_with_different_labels_stay_apart():
    assert legend(dqn_games.plot(["x=a0", "y=a1"], metrics="score")) == ["x", "y"]
    assert legend(dqn_games.plot(["x=a0", "a1"], metrics="score")) == ["x", "a1"]


def test_a_folder_or_a_label_may_hold_an_equals_sign_and_a_labelled_run_a_wildcard(cli):
    Path("b0").rename("lr=0.1")
    figure = dqn_games.plot(["lr=0.1", "g=0.5=lr=0.1", "g=1=a*"], metrics="score")
    assert [text.split()[0] for text in legend(figure)] == ["lr=0.1", "g=0.5", "g=1"]
    assert len(figure.axes[0].collections) == 1
    assert cli("dqn-plot", "mine=a0").out.strip() == str(Path("a0/plot.png"))


def test_what_cannot_be_drawn_is_refused_with_what_can(cli):
    cli("dqn-plot", "a0", "--metric", "scoer").refused("unknown metric 'scoer'", "score", "loss", "steps_per_second")
    cli("dqn-plot", "a0", "--metric", "eval_score").refused("no run has measured eval_score", "score")
    cli("dqn-plot", "fast=absent").refused("fast=absent is not a run folder")
    cli("dqn-plot", "fast=").refused("not a run folder")
    assert not list(Path().rglob("plot.png"))


def test_the_default_picture_has_only_panels_with_data():
    figure = dqn_games.plot("a0")
    assert all(axes.lines for axes in figure.axes)
    titles = [axes.get_title() for axes in figure.axes]
    assert "Score per training game" in titles and not any("Evaluation" in title for title in titles)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("metrics", [["score"], []])
@pytest.mark.parametrize("labels", [AWKWARD, [f"run {n}" for n in range(30)]])
def test_labels_stay_text_and_the_legend_is_whole_and_covers_no_panel(metrics, labels):
    figure = dqn_games.plot(dict.fromkeys(labels, "a0"), "x.svg", metrics=metrics)
    assert ["".join(text.split()) for text in legend(figure)] == ["".join(label.split()) for label in labels]
    assert set(labels[:2]) <= set(texts_in("x.svg"))
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert figure.bbox.contains(box.x0, box.y0) and figure.bbox.contains(box.x1, box.y1)
    for axes in figure.axes:
        assert not box.overlaps(axes.get_tightbbox()) and axes.get_window_extent().height / figure.dpi > 1.3
