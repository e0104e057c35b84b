"""`metrics.csv`: one row per logged step, with a blank where there is nothing to report."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from dqn_games.errors import InputError
from dqn_games.files import read_text, replace_file

Row = dict[str, float]


def read_rows(path: Path) -> list[Row]:
    """A row with fewer cells than the header was cut short by a kill, or is still being written."""
    reader = csv.DictReader(io.StringIO(read_text(path, megabytes=500).replace("\0", "")))
    try:
        whole = (row for row in reader if None not in row.values() and any(row.values()))
        rows = [{name: float(cell) for name, cell in row.items() if cell} for row in whole]
    except (ValueError, TypeError, csv.Error):
        raise InputError(f"{path}, line {reader.line_num}: expected numbers separated by commas") from None
    if any("step" not in row for row in rows):
        raise InputError(f"{path} lacks a step column, or a row lacks its step")
    return rows


class MetricsFile:
    def __init__(self, path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Starts the file afresh with `rows`."""
        self._path, self._columns = path, columns
        replace_file(path, (",".join(columns) + "\n" + "".join(map(self._line, rows))).encode())

    def append(self, row: Row) -> None:
        with self._path.open("ab") as file:
            file.write(self._line(row).encode())

    def _line(self, row: Row) -> str:
        return ",".join(_cell(row[name]) if name in row else "" for name in self._columns) + "\n"


def _cell(value: float) -> str:
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e15 else f"{value:.7g}"
