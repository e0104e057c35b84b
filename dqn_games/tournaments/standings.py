"""A tournament's result for people: tables in a terminal or a notebook, a CSV file, a web page or a picture."""

import os
import textwrap
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from rich.cells import cell_len

from dqn_games.evaluation.tables import Cell, Part, Report, Styled, Table, counted
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.files import check_output, replace_file, user_path
from dqn_games.support.quantities import score_text

if TYPE_CHECKING:  # matplotlib is slow to import, and only a picture needs it
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("csv", "html", "png", "svg", "pdf", "jpg", "jpeg")
_REASONS_SHOWN = 3  # for each agent
_REASON_LINES = 3  # in a picture
_NUMBERED_CELLS = 30  # agents, beyond which a picture's cells are colours alone
_BLUE = "#0072B2"


class Standings(Report):
    """The dict of `dqn-tournament --json`.

    The keys game, players, games, opening_moves and seed say what was played. The others are lists:

    ranking   best first: agent, elo, interval, games, score, forfeits, what `played`, and the files `not_played`. With
              one player, `score` is the mean and has a `score_interval`, and the ratings' intervals tend to be too wide
    matches   for each pair: agents, games, distinct, the first one's wins, draws, losses and score, and both forfeits
    faults    agent, reason and games
    left_out  agent and reason
    """

    def parts(self) -> list[Part]:
        what = "points" if self["players"] > 1 else "seeds with the higher score"
        caption = f"Each row's share of the {what} against each column, in %:"
        scale = "A lead of 400 Elo means odds of ten to one. Where intervals overlap a lot, the order is uncertain."
        return [self._title(), self._ranking(), scale, "", caption, self._cross_table(), *self._notes()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a CSV file, a web page or a picture, as `-o` does."""
        path = user_path(path)
        check_output(path, FORMATS)
        if path.suffix.lower() == ".csv":
            self._spreadsheet().save_csv(path)
        elif path.suffix.lower() == ".html":
            replace_file(path, self.page().encode())
        else:
            from dqn_games.evaluation.pictures import save_figure

            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        """Draw the ratings beside the cross table. Those who forfeited or were left out are listed below."""
        from dqn_games.evaluation.pictures import Picture

        ranked = [f"{n}. {_shortened(line['agent'])}" for n, line in enumerate(self["ranking"], 1)]
        remarks = self._remarks()
        remarked = [_shortened(name) for name in remarks]
        side = min(max(2.2, 0.4 * len(ranked)), 14)  # of the cross table; sizes are in inches
        margin = 0.085 * max(map(cell_len, ranked + remarked))
        reasons = [textwrap.wrap(text, int(14 * (4 + side)), max_lines=_REASON_LINES) for text in remarks.values()]
        below = 0.17 * sum(len(lines) + 1 for lines in reasons)
        font_size = min(10, 60 * side / len(ranked))

        figure = Picture(figsize=(margin + 4.5 + side, side + 1.3 + below), layout="constrained")
        grid = figure.add_gridspec(2, 2, width_ratios=[4, side], height_ratios=[side, below or 0.001])
        ratings = figure.add_subplot(grid[0, 0])
        _draw_ratings(ratings, self["ranking"])
        _draw_cross_table(figure.add_subplot(grid[0, 1], sharey=ratings), self._shares(), font_size)
        _draw_names(ratings, np.arange(len(ranked)), ranked, font_size)
        if remarks:
            _draw_remarks(figure.add_subplot(grid[1, :]), remarked, reasons)
        figure.suptitle(textwrap.fill(self._title(), int(10 * figure.get_figwidth())))
        figure.make_plain()
        return figure

    def _title(self) -> str:
        games = counted(self["games"], "game") + (" a pair" if self["players"] > 1 else " each, on shared seeds")
        return f"{self['game']}: {games}, {counted(self['opening_moves'], 'random opening move')}, seed {self['seed']}"

    def _ranking(self) -> Table:
        ends = [end for line in self["ranking"] for end in line["interval"]]
        names_differ = any(line["played"] != line["agent"] for line in self["ranking"])
        rows = []
        for n, line in enumerate(self["ranking"], 1):
            interval = " to ".join(f"{round(end):+d}" for end in line["interval"])
            row: dict[str, Cell] = {
                "agent": f"{n}. {line['agent']}",
                "Elo": f"{round(line['elo']):+d}",
                "95%": Styled(interval, drawing=_interval_bar(line, min(ends), max(ends))),
            }
            if self["players"] > 1:
                row["score"] = f"{line['score']:.3f}"
            else:
                row["mean score"] = score_text(line["score"])
            row |= {"games": f"{line['games']:,}", "forfeits": f"{line['forfeits']:,}"}
            if names_differ:
                row["played"] = line["played"]
            rows.append(row)
        table = Table.of(rows)
        table.left_out = [(entry["agent"], entry["reason"]) for entry in self["left_out"]]
        return table

    def _cross_table(self) -> Table:
        rows = []
        for n, (line, shares) in enumerate(zip(self["ranking"], self._shares(), strict=True), 1):
            rows.append([f"{n}. {_shortened(line['agent'])}", *map(_share_cell, shares)])
        return Table(["", *(str(n + 1) for n in range(len(rows)))], rows)

    def _spreadsheet(self) -> Table:
        rows = []
        for rank, line, shares in zip(self._ranks(), self["ranking"], self._shares().tolist(), strict=True):
            low, high = line["interval"]
            row = {"rank": rank, "agent": line["agent"]}
            row |= {"elo": round(line["elo"], 1), "low": round(low, 1), "high": round(high, 1)}
            row |= {"games": line["games"], "score": round(line["score"], 9), "forfeits": line["forfeits"]}
            for other, share in zip(self["ranking"], shares, strict=True):
                row[f"v {other['agent']}"] = "" if np.isnan(share) else round(share, 4)
            faults = self._faults_of(line)
            row |= {"played": line["played"], "not_played": ", ".join(line["not_played"])}
            row["reason"] = f"forfeits: it {faults[0]['reason']}" if faults else ""
            rows.append(row)
        rows += [{"agent": entry["agent"], "reason": f"left out: {entry['reason']}"} for entry in self["left_out"]]
        return Table.of(rows)

    def _notes(self) -> list[str]:
        notes = []
        for line in self["ranking"]:
            name, faults = line["agent"], self._faults_of(line)
            for fault in faults[:_REASONS_SHOWN]:
                notes.append(f"{name} forfeited {counted(fault['games'], 'game')}: it {fault['reason']}")
            if others := sum(fault["games"] for fault in faults[_REASONS_SHOWN:]):
                notes.append(f"{name} forfeited {counted(others, 'game')} for other reasons")
            if line["not_played"]:
                notes.append(f"{name} also handed in {', '.join(line['not_played'])}, which did not play.")
        ties = [f"{rank} to {rank + count - 1}" for rank, count in Counter(self._ranks()).items() if count > 1]
        if ties:
            notes.append(f"These places are tied, and in the order of their names: {', '.join(ties)}.")
        games = sum(match["games"] for match in self["matches"])
        distinct = sum(match["distinct"] for match in self["matches"])
        if distinct < 0.9 * games:
            notes.append(f"Only {distinct:,} of the {games:,} games differ; the intervals count a repeat once.")
        return notes

    def _remarks(self) -> dict[str, str]:
        """Return by name the commonest fault of each agent that forfeited, and why each other was left out."""
        remarks = {}
        for line in self["ranking"]:
            if faults := self._faults_of(line):
                remarks[line["agent"]] = f"Forfeited {counted(line['forfeits'], 'game')}: it {faults[0]['reason']}"
        return remarks | {entry["agent"]: f"Left out: {entry['reason']}" for entry in self["left_out"]}

    def _faults_of(self, line: NestedDict) -> list[NestedDict]:
        return [fault for fault in self["faults"] if fault["agent"] == line["agent"]]

    def _shares(self) -> Array:
        """Return each agent's share against each other, [agents, agents] in the ranking's order. Its own is NaN."""
        places = {line["agent"]: n for n, line in enumerate(self["ranking"])}
        shares = np.full((len(places), len(places)), np.nan)
        for match in self["matches"]:
            first, second = (places[name] for name in match["agents"])
            shares[first, second] = match["score"]
            shares[second, first] = 1 - match["score"]
        return shares

    def _ranks(self) -> list[int]:
        """Agents with equal results share a rank, as in 1, 2, 2, 4. Only their names put them in order."""
        results = [(round(line["elo"], 3), round(line["score"], 9)) for line in self["ranking"]]
        return [results.index(result) + 1 for result in results]


def _interval_bar(line: NestedDict, lowest: float, highest: float) -> str:
    """Return an agent's rating and interval as a small SVG, on a scale from `lowest` to `highest`."""
    low, high, elo = np.interp([*line["interval"], line["elo"]], [lowest, highest], [0, 100])
    style = f"width: 12em; height: 1em; margin-left: 1em; overflow: visible; stroke: {_BLUE}; fill: {_BLUE}"
    shapes = f'<line x1="{low:.1f}%" x2="{high:.1f}%" y1="60%" y2="60%"/><circle cx="{elo:.1f}%" cy="60%" r="3"/>'
    return f'<svg aria-hidden="true" style="{style}">{shapes}</svg>'


def _share_cell(share: float) -> Cell:
    """A cell is blue above a half and red below it. The further from a half, the stronger its colour."""
    if np.isnan(share):
        return "-"
    colour = "0, 114, 178" if share > 0.5 else "213, 60, 30"
    return Styled(f"{100 * share:.0f}", f"background: rgba({colour}, {1.2 * abs(share - 0.5):.2f})")


def _draw_ratings(axes: "Axes", ranking: list[NestedDict]) -> None:
    elos = [line["elo"] for line in ranking]
    reaches = [line["interval"][1] - line["elo"] for line in ranking]
    axes.errorbar(elos, range(len(elos)), xerr=reaches, fmt="o", capsize=3, c=_BLUE)
    axes.set_xlabel("Elo, with its 95% interval")
    axes.grid(alpha=0.3)


def _draw_cross_table(axes: "Axes", shares: Array, font_size: float) -> None:
    count = len(shares)
    axes.imshow(shares, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(count), [str(n + 1) for n in range(count)], fontsize=font_size)
    axes.set_xlabel("row's % against column")
    if count <= _NUMBERED_CELLS:
        for row, column in np.argwhere(np.isfinite(shares)):
            share = shares[row, column]
            ink = "white" if abs(share - 0.5) > 0.3 else "black"
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=ink, fontsize=9)


def _draw_remarks(axes: "Axes", names: list[str], reasons: list[list[str]]) -> None:
    """Each reason is a few lines."""
    heights = np.array([len(lines) + 1 for lines in reasons])
    middles = np.cumsum(heights) - heights / 2
    axes.set(xticks=[], xlim=(0, 1), ylim=(heights.sum(), 0), frame_on=False)
    axes.tick_params(length=0)
    _draw_names(axes, middles, names, 10)
    for middle, lines in zip(middles, reasons, strict=True):
        axes.text(0, middle, "\n".join(lines), va="center", fontsize=9, color="#8a3b00", in_layout=False)


def _draw_names(axes: "Axes", heights: Array, names: list[str], font_size: float) -> None:
    """Write names left of the axes. They are no tick labels, since matplotlib writes those anew when it draws."""
    axes.set_yticks(heights, [])
    for height, name in zip(heights, names, strict=True):
        place: NestedDict = {"xycoords": axes.get_yaxis_transform(), "xytext": (-7, 0), "textcoords": "offset points"}
        axes.annotate(name, (0, height), ha="right", va="center", fontsize=font_size, **place)


def _shortened(name: str) -> str:
    name = name.replace("\n", " ")
    return name if len(name) <= 48 else f"{name[:20]}…{name[-27:]}"
