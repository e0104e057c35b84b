"""Learning curves from run folders. Runs that differ only by seed become a mean and its 95% interval.

To add a panel, add a line to `_panels`. Any figure that holds users' text is a `Picture`, and ends with `make_plain`.
"""

import io
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter

from dqn_games.evaluation.diagnosis import DEAD, FLAT
from dqn_games.evaluation.intervals import seed_margins
from dqn_games.runs import checkpoint
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.identity import Identity, recipes_of, seed_groups, settings_apart
from dqn_games.runs.metrics import Row, read_metrics
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError, notice, printable
from dqn_games.support.files import check_output, replace_file

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
_STYLES = ("-", "--", ":", "-.")
_USUAL_FONT = "DejaVu Sans"


class Curves(NamedTuple):
    """What a plot needs of one run."""

    name: str
    identity: Identity
    rows: list[Row]


class Panel(NamedTuple):
    title: str
    columns: Sequence[str]  # of the metrics; the curve is their mean
    dashed: str = ""  # a second column, which is drawn dashed beside a solid first
    dotted: str = ""  # a column to compare with, which is drawn gray
    finish: Callable[[Axes], None] = lambda axes: None  # sets the scale, once the curves are drawn
    setting: str = "log.every"  # says how often the columns are measured


def _panels(runs: Sequence[Curves]) -> list[Panel]:
    """Return the panels for which these runs have columns."""
    columns = {name for run in runs for row in run.rows for name in row}
    panels = [Panel("Loss", ["loss_0", "loss_1"], finish=_logarithmic_if_wide)]
    if "elo" in columns:
        panels.insert(0, Panel("Elo, where the run's first weights are 0", ["elo"]))
    else:
        panels.append(Panel("Exploration ε", ["epsilon_0", "epsilon_1"]))
    panels.append(Panel("Mean Q", ["q_0", "q_1"]))
    if "wins_0" in columns:
        panels += [Panel("First seat's reward per game", ["reward"]), Panel("Moves per game", ["length"])]
    else:
        panels += [Panel("Reward per game", ["reward"]), Panel("Score per game", ["score"])]
    evaluation = f"Evaluation: {_evaluated(runs)}" + (" (random dotted)" if "random_score" in columns else "")
    panels.append(Panel(evaluation, ["eval_score"], dotted="random_score", setting="eval.every"))
    if "q_earned" in columns:
        panels.append(Panel("Q against the return earned (dashed)", ["q_predicted"], dashed="q_earned"))
        panels.append(Panel("Learning rate", ["learning_rate"]))
    if "q_spread" in columns:
        panels.append(Panel("Spread of Q (dead below the dotted line)", ["q_spread"], finish=_mark_flat_q))
        panels.append(Panel("Share of dead units", ["dead_units"], finish=_mark_dead_units))
    return panels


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


def plot_runs(paths: Sequence[Path], output: Path | None, labels: Mapping[Path, str] = {}) -> Figure:
    """Draw every panel. A run's entry in `labels` replaces its name and settings in the legend."""
    runs = [_read(path, name) for path, name in zip(paths, _names(paths), strict=True)]
    if output:
        check_output(output, FORMATS)
    groups, legend = _grouped(runs, [labels.get(path) for path in paths])
    looks = [_look(n) for n in range(len(groups))]
    panels = _panels(runs)
    across = min(len(panels) // 2, 4)
    down = math.ceil(len(panels) / across)
    legend = [textwrap.fill(text, 45 * across) for text in legend]
    legend_lines = sum(len(text.splitlines()) for text in legend)

    figure = Picture(figsize=(4 * across, 3.3 * down + 0.22 * legend_lines), layout="constrained")
    grid = list(figure.subplots(down, across, sharex=True).flat)
    for spare in grid[len(panels) :]:
        spare.remove()
    for axes, panel in zip(grid, panels, strict=False):
        _draw_panel(axes, panel, groups, looks)
    figure.legend([Line2D([], [], **look) for look in looks], legend, loc="outside lower center", frameon=False)
    figure.make_plain()
    if output:
        save_figure(figure, output)
    return figure


def plot_reward(path: Path, output: Path) -> None:
    """Draw the result of the 2048 recipe, which is the reward against the steps of training."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    panel = Panel("Reward per game while training", ["reward"])
    _draw_panel(figure.subplots(), panel, [[_read(path, path.name)]], [_look(0)])
    save_figure(figure, output)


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


def _grouped(runs: Sequence[Curves], labels: Sequence[str | None]) -> tuple[list[list[Curves]], list[str]]:
    """Return the groups of runs that differ only in seed, and each group's text in the legend."""
    recipes = recipes_of([run.identity for run in runs])
    for recipe, run, label in zip(recipes, runs, labels, strict=True):
        recipe.pop("stopped", None)  # a run that stopped early only draws a shorter curve
        recipe["eval.opponent"] = run.identity.config.eval.opponent  # but another opponent gives another curve
        recipe["label"] = label
    groups, texts = [], []
    for places in seed_groups(recipes, [run.identity.config.seed for run in runs], [_course(run) for run in runs]):
        label = labels[places[0]]
        # Runs of a group that share a seed have the very same curves, so they count once.
        by_seed = {runs[place].identity.config.seed: runs[place] for place in places}
        notes = [] if label else settings_apart(recipes[places[0]], recipes)
        if len("".join(notes)) > 90:
            notes = [note for note in notes if note.startswith("eval.opponent=")]
        if len(by_seed) > 1:
            notes.append(f"mean and 95% interval of {len(by_seed)} seeds")
        names = label or ", ".join(dict.fromkeys(runs[place].name for place in places))
        groups.append(list(by_seed.values()))
        texts.append(f"{names} ({', '.join(notes)})" if notes else names)
    return groups, texts


def _course(run: Curves) -> list[Row]:
    """Return the rows without the clock's columns, which differ even between a run and its exact repeat."""
    return [{name: value for name, value in row.items() if "second" not in name} for row in run.rows]


def _look(group: int) -> NestedDict:
    """Return the line of the group with this number. The style changes when the colours have all been used."""
    style, colour = divmod(group, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _STYLES[style % len(_STYLES)]}


def _draw_panel(axes: Axes, panel: Panel, groups: Sequence[list[Curves]], looks: Sequence[NestedDict]) -> None:
    for group, look in zip(groups, looks, strict=True):
        _draw_curve(axes, group, panel.columns, {**look, "linestyle": "-"} if panel.dashed else look)
        _draw_curve(axes, group, [panel.dashed], {**look, "linestyle": "--"})
        _draw_curve(axes, group, [panel.dotted], {"color": "gray", "linestyle": ":", "marker": ""})
    axes.set(title=panel.title, xlabel="step")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.tick_params(labelbottom=True)
    axes.grid(alpha=0.3)
    if not axes.lines:
        axes.text(0.5, 0.5, f"nothing yet; see {panel.setting}", transform=axes.transAxes, ha="center", color="gray")
    panel.finish(axes)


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


# What every figure needs.


class Picture(Figure):
    """A figure that may hold users' text, and that Jupyter can show."""

    def make_plain(self) -> None:
        """Have each text drawn as it is written: `$` is no mathematics, and every letter has a font."""
        texts = [text for text in self.findobj(Text) if text.get_text()]
        contents = ["\n".join(map(printable, text.get_text().split("\n"))) for text in texts]
        families = families_for(contents)
        for text, content in zip(texts, contents, strict=True):
            mark = "\u200e" if _is_right_to_left(content) else ""  # keeps a rank on the left of such a name
            text.set(text=mark + content, parse_math=False, family=families)

    def _repr_png_(self) -> bytes:
        """Jupyter shows a plain Figure only once pyplot has drawn something, and pyplot would keep it for ever."""
        return _encoded(self, "png")


def families_for(texts: Sequence[str]) -> list[str]:
    """Return fonts from matplotlib's list that together have every character. A notice names any that none has."""
    missing = {character for text in texts for character in text if character.isprintable()}
    fonts = font_manager.fontManager.ttflist
    regular = {font.name for font in fonts if (font.weight, font.style, font.stretch) == (400, "normal", "normal")}
    others = {name for name in regular if "LastResort" not in name.replace(" ", "")}  # that font has only boxes
    families = []
    for family in [_USUAL_FONT, *sorted(others)]:
        if not missing:
            break
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=family)))
        if found := {character for character in missing if font.get_char_index(ord(character))}:
            families.append(family)
            missing -= found
    if missing:
        notice(
            f"No font here has {' '.join(sorted(missing)[:10])}, so a picture shows boxes. Install one such as Noto "
            f"Sans, and delete matplotlib's list of fonts in {matplotlib.get_cachedir()}."
        )
    if any(map(_is_right_to_left, texts)) and matplotlib.__version_info__ < (3, 11):
        notice("This matplotlib draws Arabic and Hebrew backwards; install matplotlib 3.11 or later.")
    return families or [_USUAL_FONT]


def _is_right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(character) in ("R", "AL") for character in text)


def save_figure(figure: Figure, output: Path) -> None:
    replace_file(output, _encoded(figure, output.suffix[1:].lower()))


def _encoded(figure: Figure, format_: str) -> bytes:
    image = io.BytesIO()
    # SVG keeps text as text. A notice has already named any character that is drawn as a box.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format=format_, dpi=100)
    return image.getvalue()
