"""A tournament's result for people: tables in a terminal or a notebook, a CSV, or a picture."""

import csv
import io
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from dqn_games.reports.card import counted, html_table, html_tag, text_table
from dqn_games.support.arrays import Array
from dqn_games.support.errors import printable
from dqn_games.support.files import check_output, replace_file, user_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("csv", "png", "svg", "pdf", "jpg", "jpeg")
_REASONS_SHOWN = 3  # for each agent
_NUMBERED_CELLS = 30  # agents, beyond which a picture's cells are colours alone

Rows = tuple[list[str], list[list[str]]]


class Standings(dict[str, Any]):
    """The object that `dqn-tournament --json` prints, which `print` and Jupyter show as tables."""

    def __str__(self) -> str:
        parts = [printable(self._title()), text_table(*self._ranking()), "", self._caption()]
        return "\n".join([*parts, text_table(*self._cross_table()), *map(printable, self._notes())])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a CSV or a picture, as `-o` does."""
        from dqn_games.reports.plots import save_figure

        check_output(path := user_path(path), FORMATS)
        if path.suffix.lower() == ".csv":
            replace_file(path, self._csv().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
        else:
            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        """The ratings with their intervals, beside the cross table."""
        from dqn_games.reports.plots import Picture

        lines, shares, count = self["ranking"], self._shares(), len(self["ranking"])
        names = [f"{n}. {_shortened(line['agent'])}" for n, line in enumerate(lines, 1)]
        side, margin = min(max(2.2, 0.4 * count), 14), 0.085 * max(map(len, names))
        figure = Picture(figsize=(margin + 4.5 + side, side + 1.3), layout="constrained")
        ratings, table = figure.subplots(1, 2, sharey=True, width_ratios=[4, side])
        reaches = [line["interval"][1] - line["elo"] for line in lines]
        ratings.errorbar([line["elo"] for line in lines], range(count), xerr=reaches, fmt="o", capsize=3, c="#0072B2")
        size = min(10, 60 * side / count)
        ratings.set_yticks(range(count), names, parse_math=False, fontsize=size)
        ratings.set_xlabel("Elo, with its 95% interval")
        ratings.grid(alpha=0.3)
        table.imshow(shares, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
        table.set_xticks(range(count), [str(n + 1) for n in range(count)], fontsize=size)
        table.set_xlabel("row's % against column")
        for row, column in np.argwhere(np.isfinite(shares) & (count <= _NUMBERED_CELLS)):
            share = shares[row, column]
            colour = "white" if abs(share - 0.5) > 0.3 else "black"
            table.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour, fontsize=9)
        figure.suptitle(printable(self._title()), parse_math=False, wrap=True)
        return figure

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        parts = [html_tag("p", self._title()), html_table(*self._ranking()), html_tag("p", self._caption())]
        return "".join([*parts, html_table(*self._cross_table()), *(html_tag("p", note) for note in self._notes())])

    def _title(self) -> str:
        games = counted(self["games"], "game") + (" a pair" if self["players"] == 2 else " each, on shared seeds")
        return f"{self['game']}: {games}, {counted(self['opening_moves'], 'random opening move')}, seed {self['seed']}"

    def _caption(self) -> str:
        what = "points" if self["players"] == 2 else "seeds with the higher score"
        return f"Each row's share of the {what} against each column, in %:"

    def _ranking(self) -> Rows:
        rows = [
            [
                f"{n}. {line['agent']}",
                f"{round(line['elo']):+d}",
                " to ".join(f"{round(end):+d}" for end in line["interval"]),
                f"{line['score']:,.{0 if abs(line['score']) >= 100 else 3}f}",
                f"{line['games']:,}",
                f"{line['forfeits']:,}",
            ]
            for n, line in enumerate(self["ranking"], 1)
        ]
        return ["agent", "Elo", "95%", "score" if self["players"] == 2 else "mean score", "games", "forfeits"], rows

    def _cross_table(self) -> Rows:
        rows = [
            [str(n), *("-" if np.isnan(share) else f"{100 * share:.0f}" for share in shares)]
            for n, shares in enumerate(self._shares(), 1)
        ]
        return ["", *(row[0] for row in rows)], rows

    def _shares(self) -> Array:
        """[agents, agents] in the ranking's order; NaN on the diagonal."""
        places = {line["agent"]: n for n, line in enumerate(self["ranking"])}
        shares = np.full((len(places), len(places)), np.nan)
        for match in self["matches"]:
            a, b = map(places.__getitem__, match["agents"])
            shares[a, b], shares[b, a] = match["score"], 1 - match["score"]
        return shares

    def _notes(self) -> list[str]:
        notes = []
        for name in (line["agent"] for line in self["ranking"]):
            faults = [fault for fault in self["faults"] if fault["agent"] == name]
            counts = [(fault["games"], f": it {fault['reason']}") for fault in faults[:_REASONS_SHOWN]]
            counts.append((sum(fault["games"] for fault in faults[_REASONS_SHOWN:]), " for other reasons"))
            notes += [f"{name} forfeited {counted(games, 'game')}{why}" for games, why in counts if games]
        notes += [f"{entry['agent']} was left out: {entry['reason']}" for entry in self["left_out"]]
        games, distinct = (sum(match[key] for match in self["matches"]) for key in ("games", "distinct"))
        if distinct < 0.9 * games:
            notes.append(f"Only {distinct:,} of the {games:,} games differ; the intervals count a repeat once.")
        return notes

    def _csv(self) -> str:
        text, lines = io.StringIO(), self["ranking"]
        writer, names = csv.writer(text), [printable(line["agent"]) for line in lines]
        writer.writerow(
            ["rank", "agent", "elo", "low", "high", "games", "score", "forfeits", *(f"v {n}" for n in names)]
        )
        for n, (line, name, shares) in enumerate(zip(lines, names, self._shares().tolist(), strict=True), 1):
            # A spreadsheet would run a name that starts like a formula.
            name = f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
            elos = [round(elo, 1) for elo in (line["elo"], *line["interval"])]
            cells = ["" if np.isnan(share) else round(share, 4) for share in shares]
            writer.writerow([n, name, *elos, line["games"], round(line["score"], 4), line["forfeits"], *cells])
        return text.getvalue()


def _shortened(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 48 else f"{name[:20]}…{name[-27:]}"
