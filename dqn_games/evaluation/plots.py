"""Draws learning curves from run folders. Several runs of one kind become a mean and its 95% interval.

Every column of the metrics can be drawn. To give one a title, or a place in the default picture, see `_panels`.
"""

import glob
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from rich.cells import cell_len

from dqn_games.evaluation import pictures
from dqn_games.evaluation.diagnosis import DEAD, FLAT
from dqn_games.evaluation.intervals import seed_margins
from dqn_games.runs import checkpoint
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.identity import Identity, recipes_of, seed_groups, settings_apart
from dqn_games.runs.metrics import Row, read_metrics
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError, notice
from dqn_games.support.files import check_output, user_path

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
_STYLES = ("-", "--", ":", "-.")
_PANEL_WIDTH, _PANEL_HEIGHT = 3.35, 2.3  # inches; the width is 8.5 cm, as a column of a paper has
_FONT_SIZE = 8  # points
_LINE_AND_GAPS = 5  # the room that an entry of the legend takes beside its text, in font sizes


class LabelledRun(NamedTuple):
    """A run to draw. One with an empty label is named by its folder and its settings."""

    label: str
    path: Path


class Curves(NamedTuple):
    """What a plot needs of one run."""

    name: str
    identity: Identity
    rows: list[Row]


class Group(NamedTuple):
    """The runs of a group are drawn as one curve, which has this `text` in the legend."""

    text: str
    runs: list[Curves]


class Panel(NamedTuple):
    title: str
    columns: Sequence[str]  # of the metrics; the curve is their mean
    dashed: str = ""  # a second column, which is drawn dashed beside a solid first
    dotted: str = ""  # a column to compare with, which is drawn gray
    finish: Callable[[Axes], None] = lambda axes: None  # sets the scale, once the curves are drawn


def plot_labelled(labelled: Sequence[LabelledRun], metrics: Sequence[str], output: Path | None) -> Figure:
    """Draw a panel for each of the `metrics`, or else the usual ones. The legend stands below them."""
    paths = [run.path for run in labelled]
    runs = [_read(path, name) for path, name in zip(paths, _names(paths), strict=True)]
    if output:
        check_output(output, FORMATS)
    panels = _chosen_panels(runs, metrics)
    groups = _grouped(runs, [run.label for run in labelled], explain_labels=not metrics)

    across = min(math.ceil(math.sqrt(len(panels))), 4)
    down = math.ceil(len(panels) / across)
    size = (_PANEL_WIDTH * across, _PANEL_HEIGHT * down)
    figure = pictures.Picture(figsize=size, dpi=300 if metrics else 150, layout="constrained")
    grid = list(figure.subplots(down, across, sharex=True, squeeze=False).flat)
    for spare in grid[len(panels) :]:
        spare.remove()
    for axes, panel in zip(grid, panels, strict=False):
        _draw_panel(axes, panel, groups)
    legend, text_width = _add_legend(figure, groups)

    figure.make_plain()  # this chooses the fonts, so texts can be measured only now
    for axes in figure.axes:
        figure.wrap(axes.title, 0.85 * _PANEL_WIDTH * figure.dpi)
    for text in legend.get_texts():
        figure.wrap(text, text_width)
    figure.make_room_for(legend)
    if output:
        pictures.save_figure(figure, output)
    return figure


def plot_reward(path: Path, output: Path) -> None:
    """Draw the result of the 2048 recipe, which is the reward against the steps of training."""
    figure = Figure(figsize=(4.7, 2.7), dpi=150, layout="constrained")
    panel = Panel("Reward per game while training", ["reward"])
    _draw_panel(figure.subplots(), panel, [Group("", [_read(path, path.name)])])
    pictures.save_figure(figure, output)


# Which panels are drawn.


def _panels(runs: Sequence[Curves]) -> tuple[dict[str, Panel], list[str]]:
    """Return the panels that have titles, by the name that `--metric` takes, and the names of the usual ones."""
    columns = _columns(runs)
    has_seats = "wins_0" in columns
    whose = "First seat's " if has_seats else ""
    evaluation = f"Evaluation: {_evaluated(runs)}" + (" (random dotted)" if "random_score" in columns else "")
    panels = {
        "elo": Panel("Elo, where the run's first weights are 0", ["elo"]),
        "loss": Panel("Loss", ["loss_0", "loss_1"], finish=_logarithmic_if_wide),
        "epsilon": Panel("Exploration ε", ["epsilon_0", "epsilon_1"]),
        "q": Panel("Mean Q", ["q_0", "q_1"]),
        "reward": Panel(f"{whose}reward per training game".capitalize(), ["reward"]),
        "score": Panel(f"{whose}score per training game".capitalize(), ["score"]),
        "length": Panel("Moves per game", ["length"]),
        "eval_score": Panel(evaluation, ["eval_score"], dotted="random_score"),
        "q_predicted": Panel("Q against the return earned (dashed)", ["q_predicted"], dashed="q_earned"),
        "learning_rate": Panel("Learning rate", ["learning_rate"]),
        "q_spread": Panel("Spread of Q (dead below the dotted line)", ["q_spread"], finish=_mark_flat_q),
        "dead_units": Panel("Share of dead units", ["dead_units"], finish=_mark_dead_units),
    }
    unusual = ["score" if has_seats else "length"]
    if "elo" in columns:
        unusual.append("epsilon")
    return panels, [name for name in panels if name not in unusual]


def _chosen_panels(runs: Sequence[Curves], metrics: Sequence[str]) -> list[Panel]:
    """Return the panels of the `metrics`, or else the usual ones that have data."""
    columns = _columns(runs)
    titled, usual = _panels(runs)
    with_data = {name: panel for name, panel in titled.items() if columns.intersection(panel.columns)}
    if not metrics:
        return [with_data[name] for name in usual if name in with_data] or [titled["reward"]]

    for column in sorted(columns - {"step"}):
        with_data.setdefault(column, Panel(column, [column]))
    names = list(dict.fromkeys(metric.strip().lower() for metric in metrics))
    for name in names:
        if name not in with_data:
            fault = f"no run has measured {name}" if name in titled else f"unknown metric '{name[:80]}'"
            raise InputError(f"{fault}; the metrics of these runs are: {', '.join(with_data) or 'none yet'}")
        for run in runs:
            if not _columns([run]).intersection(with_data[name].columns):
                notice(f"{run.name} has not measured {name}, so it is missing from that panel.")
    return [with_data[name] for name in names]


def _columns(runs: Sequence[Curves]) -> set[str]:
    """Return the columns in which any of the runs has a value."""
    return {name for run in runs for row in run.rows for name in row}


def _evaluated(runs: Sequence[Curves]) -> str:
    opponents = {run.identity.config.eval.opponent for run in runs if any("wins_0" in row for row in run.rows)}
    if not opponents:
        return "mean score"
    return f"score v {opponents.pop()}" if len(opponents) == 1 else "score v each run's opponent"


def _logarithmic_if_wide(axes: Axes) -> None:
    if 0 < 100 * axes.dataLim.ymin < axes.dataLim.ymax:
        axes.set_yscale("log")


def _mark_flat_q(axes: Axes) -> None:
    axes.set_yscale("symlog", linthresh=FLAT / 10)
    axes.set_ylim(-FLAT / 50, max(2.0, axes.dataLim.ymax))
    axes.axhline(FLAT, color="gray", linestyle=":")


def _mark_dead_units(axes: Axes) -> None:
    axes.set_ylim(0, 1.03)
    axes.axhline(DEAD, color="gray", linestyle=":")


# Which runs are drawn, and which of them share a curve.


def runs_named(text: str) -> list[LabelledRun]:
    """Read RUN or LABEL=RUN. Both halves may hold `=`, so the first reading that names a run is taken."""
    readings = [("", text)]
    readings += [(text[: sign.start()].strip(), text[sign.end() :]) for sign in re.finditer("=", text)]
    for label, pattern in readings:
        if paths := _run_folders(pattern):
            return [LabelledRun(label, path) for path in paths]
    raise InputError(f"{text} is not a run folder" + (", nor LABEL=RUN for one" if "=" in text else ""))


def _run_folders(pattern: str) -> list[Path]:
    """Return the run of this name, or else those that * and ? match. A shell does not expand them after LABEL=."""
    if not pattern:
        return []
    path = user_path(pattern)
    matches = glob.glob(str(path).replace("[", "[[]"))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    folders = [Path(match) for match in sorted(matches)]
    runs = [folder for folder in folders if folder.is_dir() and RunFolder(folder).holds_run()]
    return [path] if path in runs else runs


def _read(path: Path, name: str) -> Curves:
    folder = RunFolder(path)
    if not folder.holds_run():
        raise InputError(f"{path} is not a run folder")
    rows = read_metrics(path)
    identity = folder.read(lambda _, manifest: Identity(checkpoint.config_of(manifest), checkpoint.origin_of(manifest)))
    return Curves(name, identity, rows)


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


def _grouped(runs: Sequence[Curves], labels: Sequence[str], explain_labels: bool) -> list[Group]:
    """Group the runs that share a label, and those with no label that differ only in seed.

    With `explain_labels`, the legend says after a label what its band is.
    """
    recipes = recipes_of([run.identity for run in runs])
    for recipe, run in zip(recipes, runs, strict=True):
        recipe.pop("stopped", None)  # a run that stopped early only draws a shorter curve
        recipe["eval.opponent"] = run.identity.config.eval.opponent  # but another opponent gives another curve
    seeds = [None if label else run.identity.config.seed for run, label in zip(runs, labels, strict=True)]

    groups = []
    for places in seed_groups(recipes, seeds, [_course(run) for run in runs]):
        first, label = places[0], labels[places[0]]
        if not label:
            groups.append(_group_of_seeds([runs[place] for place in places], settings_apart(recipes[first], recipes)))
        elif labels.index(label) == first:
            sharing = [place for place, other in enumerate(labels) if other == label]
            _say_if_unlike(label, [recipes[place] for place in sharing])
            members = _without_repeats([runs[place] for place in sharing])
            is_explained = explain_labels and len(members) > 1
            note = f" (mean and 95% interval of {len(members)} runs)" if is_explained else ""
            groups.append(Group(label + note, members))
    return groups


def _group_of_seeds(runs: Sequence[Curves], settings: list[str]) -> Group:
    """Name a group by its runs, and by the `settings` that set it apart if those are few."""
    members, notes = _without_repeats(runs), settings
    if len("".join(notes)) > 90:
        notes = [note for note in notes if note.startswith("eval.opponent=")]
    if len(members) > 1:
        notes = [*notes, f"mean and 95% interval of {len(members)} seeds"]
    names = ", ".join(dict.fromkeys(run.name for run in runs))
    return Group(f"{names} ({', '.join(notes)})" if notes else names, members)


def _say_if_unlike(label: str, recipes: Sequence[NestedDict]) -> None:
    keys = [setting.partition("=")[0] for recipe in recipes for setting in settings_apart(recipe, recipes)]
    if keys:
        listed = ", ".join(list(dict.fromkeys(keys))[:5])
        notice(f"The runs labelled {label} share a band, though they differ in more than their seed: {listed}.")


def _without_repeats(runs: Sequence[Curves]) -> list[Curves]:
    """A run that has the seed and the very curves of another is no new evidence, so it counts once."""
    different = {(run.identity.config.seed, repr(_course(run))): run for run in runs}
    return list(different.values())


def _course(run: Curves) -> list[Row]:
    """Return the rows without the clock's columns, which differ even between a run and its exact repeat."""
    return [{name: value for name, value in row.items() if "second" not in name} for row in run.rows]


# Drawing.


def _look(group: int) -> NestedDict:
    """Return the line of the group with this number. The style changes when the colours have all been used."""
    style, colour = divmod(group, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _STYLES[style % len(_STYLES)]}


def _add_legend(figure: Figure, groups: Sequence[Group]) -> tuple[Legend, float]:
    """Add the legend below the panels, in as many columns as fit. Return it, and the pixels that one text may take."""
    font_pixels = _FONT_SIZE * figure.dpi / 72
    longest = max(cell_len(group.text) for group in groups)
    widest_entry = (0.65 * longest + _LINE_AND_GAPS) * font_pixels  # a guess; a text that is wider gets wrapped
    columns = int(np.clip(figure.bbox.width // widest_entry, 1, len(groups)))
    lines = [Line2D([], [], **_look(n)) for n in range(len(groups))]
    blanks = [" "] * len(groups)  # matplotlib may take a label that starts with _ for one to leave out
    legend = figure.legend(lines, blanks, loc="outside lower center", ncols=columns, fontsize=_FONT_SIZE, frameon=False)
    for text, group in zip(legend.get_texts(), groups, strict=True):
        text.set_text(group.text)
    return legend, figure.bbox.width / columns - _LINE_AND_GAPS * font_pixels


def _draw_panel(axes: Axes, panel: Panel, groups: Sequence[Group]) -> None:
    for n, group in enumerate(groups):
        look = _look(n)
        _draw_curve(axes, group.runs, panel.columns, {**look, "linestyle": "-"} if panel.dashed else look)
        _draw_curve(axes, group.runs, [panel.dashed], {**look, "linestyle": "--"})
        _draw_curve(axes, group.runs, [panel.dotted], {"color": "gray", "linestyle": ":", "marker": ""})
    if not axes.lines:
        axes.text(0.5, 0.5, "nothing yet; see log.every", transform=axes.transAxes, ha="center", color="gray")
    panel.finish(axes)
    axes.set_title(panel.title, fontsize=_FONT_SIZE + 1)
    axes.set_xlabel("step", fontsize=_FONT_SIZE)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.tick_params(which="both", labelsize=_FONT_SIZE)
    axes.tick_params(labelbottom=True)
    axes.grid(alpha=0.3)


def _draw_curve(axes: Axes, group: list[Curves], columns: Sequence[str], look: NestedDict) -> None:
    """Draw the mean of the seeds that reach each step, in a band that is its 95% interval."""
    series = [_series(run.rows, columns) for run in group]
    series = [(x, y) for x, y in series if len(x)]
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


def _series(rows: list[Row], columns: Sequence[str]) -> tuple[Array, Array]:
    """Return the steps at which any of the columns has a value, and the columns' mean there."""
    steps, means = [], []
    for row in rows:
        if values := [row[name] for name in columns if name in row]:
            steps.append(row["step"])
            means.append(np.mean(values))
    return np.array(steps), np.array(means)
