"""A CSV file with a `step` column, as it is after a spreadsheet in any country has saved it."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from dqn_games.support.errors import InputError


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    gap = rf"[{thousands}\s'\u2019]"
    whole = rf"[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}|\d+|(?=[{decimal}]\d)"
    return re.compile(rf"[-+]?(?:{whole})(?:[{decimal}]\d*)?(?:e[-+]?\d+)?")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@dataclass
class Sheet:
    header: list[str]
    lines: list[list[str]]  # each as long as the header
    decimal_mark: str = "."

    @property
    def names(self) -> list[str]:
        """The headings as we spell them. One that repeats an earlier one has no name."""
        first = {_name(heading): n for n, heading in reversed(list(enumerate(self.header)))}
        return [name if first[name] == n else "" for n, name in enumerate(map(_name, self.header))]

    def number(self, cell: str) -> float | None:
        """`1,000` is a thousand or one, by the decimal mark of the sheet's other cells."""
        text = _bare(cell)
        for mark in (self.decimal_mark, *_NUMBERS):
            if _NUMBERS[mark].fullmatch(text):
                value = float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
                return value / 100 if "%" in cell else value
        return float(text) if text in ("nan", "inf", "-inf") else None

    def encoded(self) -> bytes:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([self.header, *self.lines])
        # Without a byte-order mark, Excel misreads any note that is not ASCII.
        return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig", "surrogateescape")


def parse_sheet(data: bytes, path: Path) -> Sheet:
    """Notes in another encoding pass through as they are. A power cut can leave zero bytes at the end."""
    text = data.replace(b"\0", b"").decode("utf-8-sig", "surrogateescape")
    if not text.strip():
        return Sheet(["step"], [])
    try:
        records = max((_from_header(text, delimiter) for delimiter in ",;\t|"), key=lambda r: len(r[0]) if r else 0)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from None
    if not records:
        raise InputError(f"{path} has no column named step")
    header, *lines = records
    if lines and len(lines[-1]) == 1 < len(header) and text[-1] not in "\r\n":  # a kill has cut even its step short
        lines.pop()
    width = max(map(len, [header, *lines]))
    header, *lines = (line + [""] * (width - len(line)) for line in (header, *lines))
    # A thousand lines are enough to show the mark, and a tie goes to the point.
    sample = [_bare(cell) for line in lines[:1000] for cell in line]
    return Sheet(header, lines, max(_NUMBERS, key=lambda mark: sum(map(bool, map(_NUMBERS[mark].fullmatch, sample)))))


def _from_header(text: str, delimiter: str) -> list[list[str]]:
    """The records that are not empty, from the header on. Titles may stand above it."""
    records = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True))
    # A spreadsheet that expected another delimiter has taken each line for one cell, and put it in quotes.
    records = [record[0].split(delimiter) if len(record) == 1 else record for record in records]
    first = next((n for n, record in enumerate(records) if "step" in map(_name, record)), len(records))
    return [record for record in records[first:] if "".join(record).strip()]


def _name(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", heading.lower()))


def _bare(cell: str) -> str:
    """Without a percent sign or a text mark, and with (1) and 1- written as -1."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").strip().lstrip("'").removesuffix("%").rstrip()
    return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text) if text.endswith((")", "-")) else text
