"""A comparison of agents as a table, for people and for spreadsheets."""

import csv
import io
import os
from collections.abc import Sequence
from typing import Any

from dqn_games.evaluation.balance_report import balance_summary
from dqn_games.evaluation.card_report import counted, html_table, html_tag, print_table, text_table
from dqn_games.evaluation.comparison import CLEAR, TOO_FEW, UNCLEAR
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import printable, spreadsheet_cell
from dqn_games.support.files import check_output, replace_file, user_path
from dqn_games.support.quantities import score_text

FORMATS = ("csv",)
_MOST_SETTINGS = 3  # rows that differ in more are told apart by their names alone
_MARKS = {CLEAR: "", UNCLEAR: "?", TOO_FEW: "??"}
_MEANINGS = {
    UNCLEAR: "? The difference may be luck. More seeds or more games could tell.",
    TOO_FEW: "?? There are too few seeds to tell. Train each row with at least four.",
}


class Comparison(dict[str, Any]):
    """The dict of `dqn-eval A B --json`. `print` gives its table, and so does Jupyter."""

    def __str__(self) -> str:
        return "\n".join([printable(self._title()), text_table(*self._cells()), *map(printable, self._notes())])

    def show(self) -> None:
        """Print it, with the table folded to the width of the terminal."""
        print(printable(self._title()))
        print_table(*self._cells())
        for note in self._notes():
            print(printable(note))

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the table as a CSV file. Its byte-order mark lets Excel read names in any script."""
        path = user_path(file)
        check_output(path, FORMATS)
        text = self._csv()
        replace_file(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        notes = [html_tag("p", note) for note in self._notes()]
        return "".join([html_tag("p", self._title()), html_table(*self._cells()), *notes])

    @property
    def _measured(self) -> list[NestedDict]:
        return [card for card in self["cards"] if "error" not in card]

    @property
    def _failed(self) -> list[NestedDict]:
        return [card for card in self["cards"] if "error" in card]

    def _title(self) -> str:
        card = self._measured[0]
        games = counted((card["matches"] or [card])[0]["games"], "game")
        games += " against each opponent" if card["matches"] else " each"
        searched = "" if any(each["search"] for each in self._measured) else ", no search"
        opening = counted(card["opening_moves"], "random opening move")
        return f"{card['game']}: {games}{searched}, {opening}, seed {card['seed']}"

    def _chances(self) -> list[list[tuple[float, str] | None]]:
        """Return each row's chance of beating each other row, with its verdict."""
        count = len(self["groups"])
        chances: list[list[tuple[float, str] | None]] = [[None] * count for _ in range(count)]
        for pair in self["pairs"]:
            a, b = pair["groups"]
            chances[a][b] = pair["chance"], pair["verdict"]
            chances[b][a] = 1 - pair["chance"], pair["verdict"]
        return chances

    def _cells(self) -> tuple[list[str], list[list[str]]]:
        groups = self["groups"]
        columns = {
            "agent": [f"{n}. {_name(group)}" for n, group in enumerate(groups, 1)],
            "seeds": [str(len(group["seeds"]) or "-") for group in groups],
            "score": [score_text(group["mean"]) for group in groups],
            "95% over seeds": [_span(group["interval"]) for group in groups],
        }
        if any(group["interval"] is None for group in groups):
            columns["95% over games"] = [_span(group["games_interval"]) for group in groups]
        if len(groups[0]["opponents"]) > 1:
            for opponent in groups[0]["opponents"]:
                columns[f"v {opponent}"] = [f"{group['opponents'][opponent]:.2f}" for group in groups]
        if groups[0]["positions_error"] is not None:
            columns["worse moves"] = [f"{group['positions_error']:.1%}" for group in groups]
        if len(groups) > 1:
            for n, column in enumerate(zip(*self._chances(), strict=True), 1):
                columns[f"beats {n}"] = [chance_text(*cell) if cell else "-" for cell in column]
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        rows += [[card["agent"], "-", "failed", *["-"] * (len(columns) - 3)] for card in self._failed]
        return list(columns), rows

    def _notes(self) -> list[str]:
        notes = []
        if opponents := list(self["groups"][0]["opponents"]):
            notes.append(
                f"The score is the share of games won, with a draw as half a win, against {', '.join(opponents)}."
            )
        if baselines := self._measured[0].get("baselines"):
            scores = [f"{line['agent']} scores {score_text(line['mean'])}" for line in baselines]
            notes.append(f"For scale, {', '.join(scores)}.")
        if self["pairs"]:
            notes.append('"beats N" is the chance that a run of this row scores more than a run of row N.')
        notes += meanings(self["pairs"])
        notes += self["warnings"]
        for card in self._measured:
            notes += [f"{card['agent']} is untrained."] if card["untrained"] else []
            notes += [f"{card['agent']}: {finding['text']}" for finding in card.get("diagnosis", ())]
            notes += [balance_summary(card)] if "balance" in card else []
        return notes + [f"{card['agent']} failed: {card['error']}" for card in self._failed]

    def _csv(self) -> str:
        rows = []
        for number, (group, chances) in enumerate(zip(self["groups"], self._chances(), strict=True), 1):
            row = {"row": number, "agents": _as_text(group["agents"]), "settings": _as_text(group["settings"])}
            row |= {"seeds": len(group["seeds"]), "mean": group["mean"]}
            row["low"], row["high"] = group["interval"] or ("", "")
            row["games_low"], row["games_high"] = group["games_interval"] or ("", "")
            row |= {f"v {printable(opponent)}": score for opponent, score in group["opponents"].items()}
            if group["positions_error"] is not None:
                row["positions_error"] = group["positions_error"]
            for other, cell in enumerate(chances, 1):
                row[f"beats {other}"], row[f"verdict {other}"] = cell or ("", "")
            rows.append(row)
        rows += [{"agents": _as_text([card["agent"]]), "error": _as_text([card["error"]])} for card in self._failed]
        text = io.StringIO()
        writer = csv.DictWriter(text, [*rows[0], "error"])
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()


def chance_text(chance: float, verdict: str) -> str:
    return f"{chance:.0%}{_MARKS[verdict]}"


def meanings(pairs: Sequence[NestedDict]) -> list[str]:
    """Return a line for each mark that the chances of these pairs carry."""
    verdicts = {pair["verdict"] for pair in pairs}
    return [meaning for verdict, meaning in _MEANINGS.items() if verdict in verdicts]


def _name(group: NestedDict) -> str:
    first, *others = group["agents"]
    name = f"{first} and {len(others)} more" if others else str(first)
    settings = group["settings"]
    return f"{name} ({', '.join(settings)})" if 1 <= len(settings) <= _MOST_SETTINGS else name


def _span(interval: Sequence[float] | None) -> str:
    return " to ".join(map(score_text, interval)) if interval else "-"


def _as_text(words: Sequence[str]) -> str:
    return spreadsheet_cell("; ".join(words))
