"""The report card as a table for people."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dqn_games.arrays import Tree
from dqn_games.errors import printable


def print_card(card: Tree) -> None:
    about = [f"{card['agent']} at {card['game']}"]
    if card["untrained"]:
        about.append("untrained")
    if card["steps"]:
        about += [f"{card['steps']:,} steps", f"search {card['search']}" if card["search"] else "no search"]
    about += [f"{card['opening_moves']} random opening moves", f"seed {card['seed']}"]

    notes = [
        f"{words} {card[key]['share']:.1%} of {card[key]['count']:,}."
        for key, words in (("wins_in_one", "Wins in one taken:"), ("blocks", "Single threats blocked:"))
        if card.get(key, {}).get("count")
    ]
    notes += [f"{p['file']}: {p['error']:.1%} of {p['count']:,} moves worsen the outcome." for p in card["positions"]]
    if len(card["positions"]) > 1:
        notes.append(f"Mean over the files: {sum(p['error'] for p in card['positions']) / len(card['positions']):.1%}.")

    print(printable(", ".join(about)))
    print_table(*(_scores(card) if "mean" in card else _matches(card)))
    for note in notes:
        print(printable(note))


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for n, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if n else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def _matches(card: Tree) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            match["opponent"],
            f"{match['score']:.3f}",
            "{:.2f}-{:.2f}".format(*match["interval"]),
            *("{wins}/{draws}/{losses}".format(**match[seat]) for seat in ("first", "second")),
            f"{match['distinct']} of {match['games']}",
        ]
        for match in card["matches"]
    ]
    return ["opponent", "score", "95%", "first W/D/L", "second W/D/L", "distinct games"], rows


def _scores(card: Tree) -> tuple[list[str], list[list[str]]]:
    """A column per player, since the tiles make many rows."""
    lines = [card, *card["baselines"]]
    rows = [
        ["mean score", *(_points(line["mean"]) for line in lines)],
        ["95%", *(" to ".join(map(_points, line["interval"] or [])) or "-" for line in lines)],
        ["median", *(_points(line["median"]) for line in lines)],
        ["best", *(_points(line["best"]) for line in lines)],
        ["distinct games", *(f"{line['distinct']} of {line['games']}" for line in lines)],
    ]
    for tile in card.get("tiles", ()):
        shares = [line["tiles"][tile] for line in lines]
        if max(shares) > 0 and min(shares) < 1:
            rows.append([f"reaches {tile}", *(f"{share:.1%}" for share in shares)])
    return ["", *(line["agent"] for line in lines)], rows


def _points(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 100 else f"{score:.3g}"
