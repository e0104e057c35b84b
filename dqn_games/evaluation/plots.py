"""Learning curves from run folders. Runs that differ only by seed become a mean and its 95% interval."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from dqn_games.evaluation.diagnosis import DEAD, FLAT
from dqn_games.evaluation.intervals import seed_margins
from dqn_games.runs import stored
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.identity import Identity, recipes_of, seed_groups, settings_apart
from dqn_games.runs.metrics import Row, read_rows
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError, printable
from dqn_games.support.files import check_output, replace_file

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
_STYLES = ("-", "--", ":", "-.")
_Q_PANEL = "Q against the return earned (dashed)"
_SPREAD_PANEL = "Spread of Q (dead below the dotted line)"


class Curves(NamedTuple):
    name: str
    identity: Identity
    rows: list[Row]


class Picture(Figure):
    """Jupyter shows a plain Figure only once pyplot has drawn something, and pyplot would keep it for ever."""

    def _repr_png_(self) -> bytes:
        return _encoded(self, "png")


def plot_runs(paths: Sequence[Path], output: Path | None, labels: Mapping[Path, str] = {}) -> Figure:
    """`labels` replaces a run's name and settings in the legend."""
    runs = [_read(path, name) for path, name in zip(paths, _names(paths), strict=True)]
    if output:
        check_output(output, FORMATS)
    recipes = recipes_of([run.identity for run in runs])
    for recipe, run, path in zip(recipes, runs, paths, strict=True):
        recipe.pop("stopped", None)  # a run that stopped early only draws a shorter curve
        recipe["eval.opponent"] = run.identity.config.eval.opponent  # but another opponent gives another curve
        recipe["label"] = labels.get(path)
    places = seed_groups(recipes, [run.identity.config.seed for run in runs], [_course(run) for run in runs])
    groups = [[runs[place] for place in group] for group in places]
    texts = [_label(group, recipes[first], recipes) for group, (first, *_) in zip(groups, places, strict=True)]
    columns = {name for run in runs for row in run.rows for name in row}
    versus = {run.identity.config.eval.opponent for run in runs if any("wins_0" in row for row in run.rows)}
    against = f"score v {min(versus)}" if len(versus) == 1 else "score v each run's opponent"
    panels = {
        "Loss": ["loss_0", "loss_1"],
        "Exploration ε": ["epsilon_0", "epsilon_1"],
        "Mean Q": ["q_0", "q_1"],
        **(
            {"First seat's reward per game": ["reward"], "Moves per game": ["length"]}
            if "wins_0" in columns
            else {"Reward per game": ["reward"], "Score per game": ["score"]}
        ),
        f"Evaluation: {against if versus else 'mean score'}": ["eval_score"],
    }
    if "q_earned" in columns:
        panels |= {_Q_PANEL: ["q_predicted"], "Learning rate": ["learning_rate"]}
    if "elo" in columns:
        panels = {title: names for title, names in panels.items() if names != ["epsilon_0", "epsilon_1"]}
        panels = {"Elo, where the run's first weights are 0": ["elo"], **panels}
    if "q_spread" in columns:
        panels |= {_SPREAD_PANEL: ["q_spread"], "Share of dead units": ["dead_units"]}
    across = min(len(panels) // 2, 4)
    down = math.ceil(len(panels) / across)
    texts = [textwrap.fill(text, 45 * across) for text in texts]
    legend_lines = sum(len(text.splitlines()) for text in texts)
    figure = Picture(figsize=(4 * across, 3.3 * down + 0.22 * legend_lines), layout="constrained")
    grid = list(figure.subplots(down, across, sharex=True).flat)
    for spare in grid[len(panels) :]:
        spare.remove()
    looks: list[NestedDict] = [{"color": _COLOURS[n % 7], "linestyle": _STYLES[n // 7 % 4]} for n in range(len(groups))]
    for axes, (title, names) in zip(grid, panels.items(), strict=False):
        for group, look in zip(groups, looks, strict=True):
            _draw(axes, group, names, {**look, "linestyle": "-"} if title == _Q_PANEL else look)
            if title == _Q_PANEL:
                _draw(axes, group, ["q_earned"], {**look, "linestyle": "--"})
            if names == ["eval_score"]:
                _draw(axes, group, ["random_score"], {"color": "gray", "linestyle": ":", "marker": ""})
        if names == ["eval_score"] and "random_score" in columns:
            title += " (random dotted)"
        _dress(axes, title)
        if title == _SPREAD_PANEL:
            axes.set_yscale("symlog", linthresh=FLAT / 10)
            axes.set_ylim(-FLAT / 50, max(2.0, axes.dataLim.ymax))
            axes.axhline(FLAT, color="gray", linestyle=":")
        if names == ["dead_units"]:
            axes.set_ylim(0, 1.03)
            axes.axhline(DEAD, color="gray", linestyle=":")
        if title == "Loss" and 0 < 100 * axes.dataLim.ymin < axes.dataLim.ymax:
            axes.set_yscale("log")
    legend = figure.legend([Line2D([], [], **look) for look in looks], texts, loc="outside lower center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    if output:
        save_figure(figure, output)
    return figure


def plot_reward(path: Path, output: Path) -> None:
    """The 2048 recipe's result: reward against training."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    _draw(axes, [_read(path, path.name)], ["reward"], {"color": _COLOURS[0]})
    _dress(axes, "Reward per game while training")
    save_figure(figure, output)


def _names(paths: Sequence[Path]) -> list[str]:
    """Name each run by its folder, with as many of the folders above it as tell it from the other runs."""
    folders = [path.resolve().parts for path in paths]
    names = []
    for folder in folders:
        length = 1
        while any(other != folder and other[-length:] == folder[-length:] for other in folders):
            length += 1
        names.append("/".join(folder[-length:]))
    return names


def _read(path: Path, name: str) -> Curves:
    folder = RunFolder(path)
    if not folder.metrics_file.is_file():
        raise InputError(f"{path} is not a run folder with a metrics.csv")
    identity = folder.read(lambda _, manifest: Identity(stored.config_of(manifest), stored.origin_of(manifest)))
    return Curves(name, identity, read_rows(folder.metrics_file))


def _course(run: Curves) -> list[Row]:
    """Return the rows without the clock's columns, which differ even between a run and its exact repeat."""
    return [{name: value for name, value in row.items() if "second" not in name} for row in run.rows]


def _series(rows: list[Row], names: list[str]) -> tuple[Array, Array]:
    """Steps and values. Two seats' columns are averaged."""
    points = [(row["step"], np.mean(values)) for row in rows if (values := [row[n] for n in names if n in row])]
    steps, means = np.array(points).reshape(-1, 2).T
    return steps, means


def _draw(axes: Axes, group: list[Curves], names: list[str], look: NestedDict) -> None:
    """Draw the mean of the seeds that reach each step, in a band that is its 95% interval."""
    series = [s for run in _one_per_seed(group) if len((s := _series(run.rows, names))[0])]
    if not series:
        return
    steps = np.unique(np.concatenate([x for x, _ in series]))
    values = np.array([np.interp(steps, x, y, left=np.nan, right=np.nan) for x, y in series])
    means = np.nanmean(values, axis=0)
    axes.plot(steps, means, **{"marker": "o" if len(steps) < 30 else "", "markersize": 3, **look})
    if len(series) > 1:
        margins, limits = seed_margins(values), axes.dataLim.frozen()
        axes.fill_between(steps, means - margins, means + margins, color=look["color"], alpha=0.2, linewidth=0)
        # The interval of two seeds is so wide that it would flatten every curve. The axis spans the runs themselves.
        axes.dataLim.set(limits)
        axes.update_datalim([(steps[0], np.nanmin(values)), (steps[0], np.nanmax(values))])


def _one_per_seed(group: list[Curves]) -> list[Curves]:
    """The runs of a group that share a seed have the very same curves, so they count once."""
    return list({run.identity.config.seed: run for run in group}.values())


def _dress(axes: Axes, title: str) -> None:
    axes.set_title(title, parse_math=False)
    axes.set_xlabel("step")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.tick_params(labelbottom=True)
    axes.grid(alpha=0.3)
    if not axes.lines:
        interval = "eval.every" if title.startswith("Evaluation") else "log.every"
        axes.text(0.5, 0.5, f"nothing yet; see {interval}", transform=axes.transAxes, ha="center", color="gray")


def _label(group: list[Curves], recipe: NestedDict, recipes: list[NestedDict]) -> str:
    """Name every run of the group, and the settings that set it apart, if they are few."""
    notes = [] if recipe["label"] else settings_apart(recipe, recipes)
    if len("".join(notes)) > 90:
        notes = [note for note in notes if note.startswith("eval.opponent=")]
    if (seeds := len(_one_per_seed(group))) > 1:
        notes.append(f"mean and 95% interval of {seeds} seeds")
    names = recipe["label"] or ", ".join(dict.fromkeys(run.name for run in group))
    return printable(names + (f" ({', '.join(notes)})" if notes else ""))


def save_figure(figure: Figure, output: Path) -> None:
    replace_file(output, _encoded(figure, output.suffix[1:].lower()))


def _encoded(figure: Figure, format_: str) -> bytes:
    image = io.BytesIO()
    # SVG keeps text as text. A name in a script that the font lacks is drawn as boxes, not worth a warning.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format=format_, dpi=100)
    return image.getvalue()
