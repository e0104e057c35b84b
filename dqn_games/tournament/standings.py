"""A tournament's result for people: tables in a terminal or a notebook, a CSV, a picture or a web page."""

import csv
import html
import io
import os
import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from dqn_games.evaluation.card_report import counted, html_table, html_tag, text_table
from dqn_games.support.arrays import Array
from dqn_games.support.errors import printable, spreadsheet_cell
from dqn_games.support.files import check_output, replace_file, user_path
from dqn_games.support.quantities import score_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("csv", "html", "png", "svg", "pdf", "jpg", "jpeg")
_REASONS_SHOWN = 3  # for each agent
_NUMBERED_CELLS = 30  # agents, beyond which a picture's cells are colours alone

_REASON_LINES = 3  # in a picture
_PAGE_STYLE = """
body { font: 16px/1.4 system-ui, sans-serif; color: #222; background: #fff; max-width: 75em; margin: 1em }
h1 { font-size: 1.5em } h2 { font-size: 1.15em; margin-top: 1.5em }
div { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .6em; text-align: right; white-space: nowrap; border-bottom: 1px solid #ddd }
tbody th { text-align: left; font-weight: normal } thead th:first-child { text-align: left }
.reason { text-align: left; white-space: normal; color: #8a3b00 } li, .reason { overflow-wrap: anywhere }
.cross { font-size: .85em } .cross td, .cross thead th { padding: .25em; min-width: 2em; text-align: center }
svg { display: block; width: 12em; height: 1em; stroke: #0072B2; fill: #0072B2; overflow: visible }
"""

Rows = tuple[list[str], list[list[str]]]


class Standings(dict[str, Any]):
    """The object that `dqn-tournament --json` prints, which `print` and Jupyter show as tables."""

    def __str__(self) -> str:
        headings, rows = self._ranking()
        rows += [[f"-  {entry['agent']}", *[""] * (len(headings) - 1)] for entry in self["left_out"]]
        lines = text_table(headings, rows).split("\n")
        for n, entry in enumerate(self["left_out"], len(lines) - len(self["left_out"])):
            lines[n] = f"{lines[n].rstrip()} was left out: {printable(entry['reason'])}"
        parts = [printable(self._title()), *lines, "", self._caption(), text_table(*self._cross_table())]
        return "\n".join([*parts, *map(printable, self._notes())])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a CSV, a web page or a picture, as `-o` does."""
        from dqn_games.evaluation.plots import save_figure

        check_output(path := user_path(path), FORMATS)
        if path.suffix.lower() == ".csv":
            replace_file(path, self._csv().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
        elif path.suffix.lower() == ".html":
            replace_file(path, self._page().encode())
        else:
            save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        """The ratings with their intervals, beside the cross table. Forfeits and those left out are listed below."""
        from dqn_games.evaluation.fonts import families_for
        from dqn_games.evaluation.plots import Picture

        # The mark \u200e keeps the rank on the left of a name that is written from right to left.
        ranked = [f"\u200e{n}. {_shortened(line['agent'])}" for n, line in enumerate(self["ranking"], 1)]
        remarks = self._remarks()
        remarked = [_shortened(name) for name in remarks]
        reasons = [printable(remark) for remark in remarks.values()]
        font: dict[str, Any] = {
            "parse_math": False,
            "family": families_for([*ranked, *remarked, *reasons, self._title()]),
        }
        side = min(max(2.2, 0.4 * len(ranked)), 14)  # sizes are in inches
        margin = 0.085 * max(map(cell_len, ranked + remarked))
        wrapped = [textwrap.wrap(reason, int(14 * (4 + side)), max_lines=_REASON_LINES) for reason in reasons]
        below = 0.17 * sum(len(lines) + 1 for lines in wrapped)
        figure = Picture(figsize=(margin + 4.5 + side, side + 1.3 + below), layout="constrained")
        grid = figure.add_gridspec(2, 2, width_ratios=[4, side], height_ratios=[side, below or 0.001])
        ratings = figure.add_subplot(grid[0, 0])
        self._draw_ratings(ratings)
        size = min(10, 60 * side / len(ranked))
        self._draw_cross_table(figure.add_subplot(grid[0, 1], sharey=ratings), size)
        ratings.set_yticks(range(len(ranked)), ranked, fontsize=size, **font)
        if remarked:
            _draw_remarks(figure.add_subplot(grid[1, :]), remarked, wrapped, font)
        figure.suptitle(printable(self._title()), wrap=True, **font)
        return figure

    def _remarks(self) -> dict[str, str]:
        """By name, the commonest fault of each agent that forfeited, and then why each other was left out."""
        remarks = {}
        for line in self["ranking"]:
            faults = [fault["reason"] for fault in self["faults"] if fault["agent"] == line["agent"]]
            if faults:
                remarks[line["agent"]] = f"Forfeited {counted(line['forfeits'], 'game')}: it {faults[0]}"
        return remarks | {entry["agent"]: f"Left out: {entry['reason']}" for entry in self["left_out"]}

    def _draw_ratings(self, axes: "Axes") -> None:
        elos = [line["elo"] for line in self["ranking"]]
        reaches = [line["interval"][1] - line["elo"] for line in self["ranking"]]
        axes.errorbar(elos, range(len(elos)), xerr=reaches, fmt="o", capsize=3, c="#0072B2")
        axes.set_xlabel("Elo, with its 95% interval")
        axes.grid(alpha=0.3)

    def _draw_cross_table(self, axes: "Axes", font_size: float) -> None:
        shares = self._shares()
        count = len(shares)
        axes.imshow(shares, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(count), [str(n + 1) for n in range(count)], fontsize=font_size)
        axes.tick_params(labelleft=False)
        axes.set_xlabel("row's % against column")
        for row, column in np.argwhere(np.isfinite(shares) & (count <= _NUMBERED_CELLS)):
            share = shares[row, column]
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=_ink(share), fontsize=9)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        parts = [html_tag("p", self._title()), html_table(*self._ranking()), html_tag("p", self._caption())]
        notes = [*self._notes(), *(f"{one['agent']} was left out: {one['reason']}" for one in self["left_out"])]
        return "".join([*parts, html_table(*self._cross_table()), *(html_tag("p", note) for note in notes)])

    def _page(self) -> str:
        """One file with no script, which loads nothing else."""
        title = html.escape(printable(self._title()))
        notes = "".join(f"<li>{html.escape(printable(note))}</li>" for note in self._notes())
        parts = [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_PAGE_STYLE}</style></head><body><h1>{title}</h1>",
            "<p>A lead of 400 Elo means odds of ten to one. If two intervals overlap a lot, the order of those two "
            "is uncertain.</p>",
            f"<div><table>{self._ranking_html()}</table></div>",
            f"<h2>{html.escape(self._caption())}</h2>",
            f'<div><table class="cross">{self._cross_table_html()}</table></div>',
            f"<h2>Notes</h2><ul>{notes}</ul>" if notes else "",
            "</body></html>\n",
        ]
        return "\n".join(parts)

    def _ranking_html(self) -> str:
        headings, rows = self._ranking()
        ends = [end for line in self["ranking"] for end in line["interval"]]
        lines = []
        for n, (line, row) in enumerate(zip(self["ranking"], rows, strict=True), 1):
            low, high, elo = np.interp([*line["interval"], line["elo"]], [min(ends), max(ends)], [0, 100])
            bar = f'<line x1="{low:.1f}%" x2="{high:.1f}%" y1="50%" y2="50%"/><circle cx="{elo:.1f}%" cy="50%" r="3"/>'
            cells = "".join(f"<td>{_isolated(cell)}</td>" for cell in row[1:])
            cells += f'<td><svg aria-hidden="true">{bar}</svg></td>'
            lines.append(f"<tr><th>{n}. {_isolated(line['agent'])}</th>{cells}</tr>")
        for entry in self["left_out"]:
            reason = f'<td class="reason" colspan="{len(headings)}">Left out: {_isolated(entry["reason"])}</td>'
            lines.append(f"<tr><th>{_isolated(entry['agent'])}</th>{reason}</tr>")
        return _table_html([*headings, ""], lines)

    def _cross_table_html(self) -> str:
        from matplotlib import colormaps, colors

        lines = []
        for n, (line, shares) in enumerate(zip(self["ranking"], self._shares().tolist(), strict=True), 1):
            cells = []
            for share in shares:
                style = f"background: {colors.to_hex(colormaps['RdBu'](share))}; color: {_ink(share)}"
                cells.append("<td></td>" if np.isnan(share) else f'<td style="{style}">{100 * share:.0f}</td>')
            lines.append(f"<tr><th>{n}. {_isolated(line['agent'])}</th>{''.join(cells)}</tr>")
        return _table_html(self._cross_table()[0], lines)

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
                f"{line['score']:.3f}" if self["players"] == 2 else score_text(line["score"]),
                f"{line['games']:,}",
                f"{line['forfeits']:,}",
            ]
            for n, line in enumerate(self["ranking"], 1)
        ]
        headings = ["agent", "Elo", "95%", "score" if self["players"] == 2 else "mean score", "games", "forfeits"]
        if all(line["played"] == line["agent"] for line in self["ranking"]):
            return headings, rows
        return [*headings, "played"], [[*row, line["played"]] for row, line in zip(rows, self["ranking"], strict=True)]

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

    def _ranks(self) -> list[int]:
        """Agents with equal results share a rank, as in 1, 2, 2, 4. Only their names put them in order."""
        results = [(round(line["elo"], 3), round(line["score"], 9)) for line in self["ranking"]]
        return [results.index(result) + 1 for result in results]

    def _notes(self) -> list[str]:
        notes = []
        for name in (line["agent"] for line in self["ranking"]):
            faults = [fault for fault in self["faults"] if fault["agent"] == name]
            counts = [(fault["games"], f": it {fault['reason']}") for fault in faults[:_REASONS_SHOWN]]
            counts.append((sum(fault["games"] for fault in faults[_REASONS_SHOWN:]), " for other reasons"))
            notes += [f"{name} forfeited {counted(games, 'game')}{why}" for games, why in counts if games]
        for line in self["ranking"]:
            if line["not_played"]:
                notes.append(f"{line['agent']} also handed in {', '.join(line['not_played'])}, which did not play.")
        ties = [f"{rank} to {rank + count - 1}" for rank, count in Counter(self._ranks()).items() if count > 1]
        if ties:
            notes.append(f"These places are tied, and in the order of their names: {', '.join(ties)}.")
        games, distinct = (sum(match[key] for match in self["matches"]) for key in ("games", "distinct"))
        if distinct < 0.9 * games:
            notes.append(f"Only {distinct:,} of the {games:,} games differ; the intervals count a repeat once.")
        return notes

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        versus = [f"v {printable(line['agent'])}" for line in self["ranking"]]
        headings = ["rank", "agent", "elo", "low", "high", "games", "score", "forfeits", *versus]
        headings += ["played", "not_played", "reason"]
        writer.writerow(headings)
        for rank, line, shares in zip(self._ranks(), self["ranking"], self._shares().tolist(), strict=True):
            elos = [round(elo, 1) for elo in (line["elo"], *line["interval"])]
            figures = [*elos, line["games"], round(line["score"], 9), line["forfeits"]]
            cells = ["" if np.isnan(share) else round(share, 4) for share in shares]
            faults = [f"forfeits: it {fault['reason']}" for fault in self["faults"] if fault["agent"] == line["agent"]]
            texts = [line["played"], ", ".join(line["not_played"]), faults[0] if faults else ""]
            writer.writerow([rank, spreadsheet_cell(line["agent"]), *figures, *cells, *map(spreadsheet_cell, texts)])
        for entry in self["left_out"]:
            blanks = [""] * (len(headings) - 3)
            writer.writerow(
                ["", spreadsheet_cell(entry["agent"]), *blanks, spreadsheet_cell(f"left out: {entry['reason']}")]
            )
        return text.getvalue()


def _draw_remarks(axes: "Axes", names: list[str], reasons: list[list[str]], font: dict[str, Any]) -> None:
    """Each reason is a few lines."""
    heights = np.array([len(lines) + 1 for lines in reasons])
    middles = np.cumsum(heights) - heights / 2
    axes.set(xticks=[], xlim=(0, 1), ylim=(heights.sum(), 0), frame_on=False)
    axes.set_yticks(middles, names, **font)
    axes.tick_params(length=0, pad=7)
    for middle, lines in zip(middles, reasons, strict=True):
        axes.text(0, middle, "\n".join(lines), va="center", fontsize=9, color="#8a3b00", in_layout=False, **font)


def _ink(share: float) -> str:
    """The colour of a number on its cell of the cross table."""
    return "white" if abs(share - 0.5) > 0.3 else "black"


def _table_html(headings: list[str], rows: list[str]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    return "\n".join([f"<thead><tr>{head}</tr></thead><tbody>", *rows, "</tbody>"])


def _isolated(text: str) -> str:
    """A user's text for a page. Written from right to left, it does not disturb what is around it."""
    return f"<bdi>{html.escape(printable(text))}</bdi>"


def _shortened(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 48 else f"{name[:20]}…{name[-27:]}"
