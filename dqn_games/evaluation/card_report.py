"""The report card as a table for people."""

import html
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dqn_games.evaluation.balance_report import balance_html, balance_lines
from dqn_games.evaluation.diagnosis import DEAD_FINDINGS
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import printable
from dqn_games.support.quantities import score_text

_CUT = "cut at the move limit"


class Card(dict[str, Any]):
    """The dict of `dqn-eval --json`. `print` gives its table, and so does Jupyter."""

    def __str__(self) -> str:
        return "\n".join(
            [printable(_title(self)), text_table(*_cells(self)), *map(printable, [*_notes(self), *balance_lines(self)])]
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        notes = (html_tag("p", note) for note in _notes(self))
        return "".join([html_tag("p", _title(self)), html_table(*_cells(self)), *notes, balance_html(self)])


def print_card(card: NestedDict) -> None:
    print(printable(_title(card)))
    print_table(*_cells(card))
    for note in [*_notes(card), *balance_lines(card)]:
        print(printable(note))


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    Console(width=None if sys.stdout.isatty() else 1000).print(_table(headings, rows))


def text_table(headings: list[str], rows: list[list[str]]) -> str:
    console = Console(width=1000, force_terminal=False, force_jupyter=False, color_system=None)
    with console.capture() as table:
        console.print(_table(headings, rows))
    return table.get().rstrip("\n")


def html_table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [
        [html_tag("th", heading) for heading in headings],
        *([html_tag("td", cell) for cell in row] for row in rows),
    ]
    return "<table>" + "".join(f"<tr>{''.join(line)}</tr>" for line in lines) + "</table>"


def html_tag(tag: str, text: str) -> str:
    """The classes keep a notebook from reading `$` as mathematics."""
    return f'<{tag} class="tex2jax_ignore mathjax_ignore">{html.escape(printable(text))}</{tag}>'


def _table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for n, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if n else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _title(card: NestedDict) -> str:
    about = [f"{card['agent']} at {card['game']}"]
    if card["untrained"]:
        about.append("untrained")
    if card["steps"]:
        about += [counted(card["steps"], "step"), f"search {card['search']}" if card["search"] else "no search"]
    return ", ".join([*about, counted(card["opening_moves"], "random opening move"), f"seed {card['seed']}"])


def _notes(card: NestedDict) -> list[str]:
    findings = card.get("diagnosis", [])
    where = ", in the positions of random games" if any(f["finding"] in DEAD_FINDINGS for f in findings) else ""
    notes = [
        f"{words} {card[key]['share']:.1%} of {card[key]['count']:,}{where}."
        for key, words in (("wins_in_one", "Wins in one taken:"), ("blocks", "Single threats blocked:"))
        if card.get(key, {}).get("count")
    ]
    notes += [
        f"{p['file']}: {p['error']:.1%} of {counted(p['count'], 'move')} worsen the outcome." for p in card["positions"]
    ]
    if len(card["positions"]) > 1:
        notes.append(f"Mean over the files: {sum(p['error'] for p in card['positions']) / len(card['positions']):.1%}.")
    return notes + [f"Diagnosis: {found['text']}" for found in findings]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _cells(card: NestedDict) -> tuple[list[str], list[list[str]]]:
    return _scores(card) if "mean" in card else _matches(card)


def _matches(card: NestedDict) -> tuple[list[str], list[list[str]]]:
    any_cut = any(match.get("cut") for match in card["matches"])
    rows = [
        [
            match["opponent"],
            f"{match['score']:.3f}",
            "{:.2f}-{:.2f}".format(*match["interval"]),
            *("{wins}/{draws}/{losses}".format(**match[seat]) for seat in ("first", "second")),
            f"{match['distinct']} of {match['games']}",
            *([f"{match['cut']:,}"] if any_cut else []),
        ]
        for match in card["matches"]
    ]
    return ["opponent", "score", "95%", "first W/D/L", "second W/D/L", "distinct games", *[_CUT] * any_cut], rows


def _scores(card: NestedDict) -> tuple[list[str], list[list[str]]]:
    """A column per player, since the tiles make many rows."""
    lines = [card, *card["baselines"]]
    rows = [
        ["mean score", *(score_text(line["mean"]) for line in lines)],
        ["95%", *(" to ".join(map(score_text, line["interval"] or [])) or "-" for line in lines)],
        ["median", *(score_text(line["median"]) for line in lines)],
        ["best", *(score_text(line["best"]) for line in lines)],
        ["distinct games", *(f"{line['distinct']} of {line['games']}" for line in lines)],
    ]
    if any(line.get("cut") for line in lines):
        rows.append([_CUT, *(f"{line['cut']:,}" for line in lines)])
    for tile in card.get("tiles", ()):
        shares = [line["tiles"][tile] for line in lines]
        if max(shares) > 0 and min(shares) < 1:
            rows.append([f"reaches {tile}", *(f"{share:.1%}" for share in shares)])
    return ["", *(line["agent"] for line in lines)], rows
