"""Writes results for people: a `Table` as text, HTML or CSV, and a `Report` of tables and sentences.

Names and reasons are users' text. Callers pass it as it is, and it is made harmless here, where it is written out.
"""

import csv
import html
import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import rich.box
import rich.console
import rich.table
import rich.text

from dqn_games.support.errors import printable
from dqn_games.support.files import replace_file
from dqn_games.support.quantities import score_text

_UNFOLDED = 2000  # a width, in characters, at which no cell is folded
_AS_TEXT = 'class="tex2jax_ignore mathjax_ignore"'  # so that a notebook shows `$` as it is
_PAGE = """<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title><style>
body {{ font: 16px/1.4 system-ui, sans-serif; color: #222; background: #fff; max-width: 75em; margin: 1em }}
h1 {{ font-size: 1.5em }} p {{ overflow-wrap: anywhere }} div {{ overflow-x: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1em }}
th, td {{ padding: .25em .5em; text-align: right; white-space: nowrap; border-bottom: 1px solid #ddd }}
th:first-child, td:first-child {{ text-align: left }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


class Styled(NamedTuple):
    """A cell that has more than its text in HTML. `style` and `drawing` are ours, and are not escaped."""

    text: str
    style: str = ""  # CSS
    drawing: str = ""  # HTML, which follows the text

    def __str__(self) -> str:
        return self.text


Cell = str | float | Styled
_REASON = "text-align: left; white-space: normal; overflow-wrap: anywhere; color: #b35000"


@dataclass
class Table:
    """The first column names each row. Each of `left_out` is a name, and the reason why it has no cells."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    left_out: Sequence[tuple[str, str]] = ()
    to_left: Sequence[str] = ()  # the headings of further columns that `text` sets to the left, as it does the first

    @classmethod
    def of(cls, rows: Sequence[dict[str, Cell]], blank: str = "") -> "Table":
        """Make a table of rows that hold their cells by heading. A cell that a row lacks is `blank`."""
        headings = list(dict.fromkeys(heading for row in rows for heading in row))
        return cls(headings, [[row.get(heading, blank) for heading in headings] for row in rows])

    def text(self, width: int | None = _UNFOLDED) -> str:
        """Return the lines for a terminal. With no `width`, cells are folded to fit the terminal's."""
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for n, heading in enumerate(self.headings):
            is_left = n == 0 or heading in self.to_left
            table.add_column(
                rich.text.Text(printable(heading)), justify="left" if is_left else "right", overflow="fold"
            )
        for row in self.rows:
            table.add_row(*(rich.text.Text(printable(cell)) for cell in row))
        console = rich.console.Console(width=width, force_terminal=False, force_jupyter=False, color_system=None)
        with console.capture() as captured:
            console.print(table)
        reasons = [printable(f"-  {name} was left out: {reason}") for name, reason in self.left_out]
        return "\n".join([captured.get().rstrip("\n"), *reasons])

    def html(self) -> str:
        rows = ["".join(_tag("th", heading) for heading in self.headings)]
        rows += ["".join(map(_html_cell, row)) for row in self.rows]
        for name, reason in self.left_out:
            across = f'colspan="{len(self.headings) - 1}" style="{_REASON}"'
            rows.append(_tag("td", name) + _tag("td", f"Left out: {reason}", across))
        return "<div><table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"

    def save_csv(self, path: Path) -> None:
        lines = io.StringIO()
        csv.writer(lines).writerows(map(_csv_cell, row) for row in [self.headings, *self.rows])
        text = lines.getvalue()
        replace_file(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the mark for UTF-8


class Lines(list[str]):
    """Lines whose spaces matter, such as a drawing of a board."""


Part = str | Table | Lines


class Report(dict[str, Any]):
    """The dict that a command's `--json` prints. `print` shows it as tables, and so does Jupyter."""

    def parts(self) -> list[Part]:
        """Return what a person reads, in order. The first part is the title."""
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self.parts())

    def show(self) -> None:
        """Print it, with the tables folded to the width of the terminal."""
        show(self.parts())

    def page(self) -> str:
        """Return a web page that has no script and loads nothing else."""
        title, *parts = self.parts()
        return _PAGE.format(title=_escaped(title), body="\n".join(map(_as_html, parts)))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return "".join(map(_as_html, self.parts()))


def show(parts: Sequence[Part]) -> None:
    print(as_text(parts, None if sys.stdout.isatty() else _UNFOLDED), flush=True)


def as_text(parts: Sequence[Part], width: int | None = _UNFOLDED) -> str:
    lines = []
    for part in parts:
        if isinstance(part, Table):
            lines.append(part.text(width))
        elif isinstance(part, Lines):
            lines += map(printable, part)
        else:
            lines.append(printable(part))
    return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def interval_text(interval: Sequence[float] | None) -> str:
    return " to ".join(map(score_text, interval)) if interval else "-"


def _as_html(part: Part) -> str:
    if isinstance(part, Table):
        return part.html()
    if isinstance(part, Lines):
        return f"<pre {_AS_TEXT}>" + "\n".join(map(_escaped, part)) + "</pre>"
    return _tag("p", part) if part else ""


def _html_cell(cell: Cell) -> str:
    if isinstance(cell, Styled):
        return _tag("td", cell.text, f'style="{cell.style}"', cell.drawing)
    return _tag("td", cell)


def _tag(tag: str, text: object, attributes: str = "", after: str = "") -> str:
    return f"<{tag} {_AS_TEXT} {attributes}>{_escaped(text)}{after}</{tag}>"


def _escaped(text: object) -> str:
    return html.escape(printable(text))


def _csv_cell(cell: Cell) -> str | float:
    """A spreadsheet would run a text that starts like a formula, so such a text gets a quote before it."""
    if isinstance(cell, int | float):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
