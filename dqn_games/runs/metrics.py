"""`metrics.csv`: one row per logged step, with a blank where there is nothing to report.

People open it in spreadsheets, which lock it and save it in their own way. While it cannot be written, rows wait
in a second file. Whatever was added to it stays.
"""

import contextlib
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from dqn_games.runs.sheet import Sheet, parse_sheet
from dqn_games.support.errors import InputError, SideJob, notice
from dqn_games.support.files import AnchoredPath, read_bytes, replace_file

Row = dict[str, float]

_MEGABYTES = 500


def read_rows(path: Path) -> list[Row]:
    """In the order of their steps, with any that are waiting. Notes, and lines without a step, are passed over."""
    waiting = _waiting_rows(path)
    newer = {row["step"] for row in waiting}
    return sorted([row for row in _rows(path) if row["step"] not in newer] + waiting, key=lambda row: row["step"])


class MetricsFile:
    """Never raises: a failure is a notice. `rows` holds the whole run's."""

    def __init__(self, path: Path, columns: Sequence[str], step: int) -> None:
        """Rows past `step` were written before a kill, and are about to be played again."""
        self._place, self._columns, self._step = AnchoredPath(path), columns, step
        self._writing = SideJob(f"Writing {path}", f"training goes on, and rows wait in {_waiting(path).name}")
        self._names: list[str] = []
        self._left_as: tuple[int, int] | None = None
        self.rows: list[Row] = []
        self._own: list[Row] = []  # those that a spreadsheet may not have seen
        with contextlib.suppress(InputError):
            self._own = [row for row in _waiting_rows(path) if row["step"] <= step]
            self.rows = [row for row in read_rows(path) if row["step"] <= step]
        self._unwritten = list(self._own)
        self._write()

    @property
    def _path(self) -> Path:
        return self._place.now()

    def append(self, row: Row) -> None:
        for rows in (self.rows, self._own, self._unwritten):
            rows.append(row)
        self._write()

    def _write(self) -> None:
        with self._writing:
            with self._path.open("ab") as file:  # fails at once while Excel has it
                if untouched := self._left_as == self._stamp():
                    self._left_as = None
                    file.writelines(",".join(_cells(row, self._names)).encode() + b"\n" for row in self._unwritten)
            if not untouched:
                self._rewrite()
            self._left_as, self._unwritten = self._stamp(), []
            _waiting(self._path).unlink(missing_ok=True)
        if self._unwritten:
            with contextlib.suppress(OSError):
                lines = [_cells(row, self._columns) for row in self._unwritten]
                replace_file(_waiting(self._path), Sheet(list(self._columns), lines).encoded())

    def _stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def _rewrite(self) -> None:
        """Back to commas and plain numbers, with the user's own columns and lines, and every row of ours."""
        data = read_bytes(self._path, _MEGABYTES)
        try:
            sheet = parse_sheet(data, self._path)
        except InputError:
            sheet = Sheet(["step"], [])
        names = [name if name in self._columns else "" for name in sheet.names]
        added = [name for name in self._columns if name not in names]
        own = {row["step"]: row for row in self._own}
        rows = [_row(sheet, names, line) for line in sheet.lines]
        kept = []
        for row, line in zip(rows, sheet.lines, strict=True):
            step = row.get("step", math.inf)
            if "step" not in row or step <= self._step or step in own:
                cells = itertools.zip_longest(_cells(row | own.pop(step, {}), names + added), line, fillvalue="")
                kept.append((step, [ours or theirs for ours, theirs in cells]))
        kept += [(step, _cells(row, names + added)) for step, row in own.items()]
        header = [name or heading for name, heading in zip(names, sheet.header, strict=True)] + added
        tidy = Sheet(header, [line for _, line in sorted(kept, key=lambda pair: pair[0])])
        ours_alone = Sheet(names, [_cells(row, names) for row in rows]).encoded()
        whole_lines = data[: data.rfind(b"\n") + 1] or data  # a kill may have cut the last one short
        if not ours_alone.startswith(whole_lines) and not tidy.encoded().startswith(data):
            self._keep_copy(data)
        replace_file(self._path, tidy.encoded())
        self._names = names + added

    def _keep_copy(self, data: bytes) -> None:
        copies = (self._path.with_name(f"{self._path.stem}-edited-{n}.csv") for n in itertools.count(1))
        copy = next(path for path in copies if not path.exists() or path.read_bytes() == data)
        if not copy.exists():
            replace_file(copy, data)
            notice(f"{self._path} was edited, so training has rewritten it. The edited file is kept as {copy.name}.")


def _waiting(path: Path) -> Path:
    return path.with_name(f"{path.stem}-waiting.csv")


def _waiting_rows(path: Path) -> list[Row]:
    try:
        return _rows(_waiting(path))
    except InputError:  # as a rule there is no such file
        return []


def _rows(path: Path) -> list[Row]:
    sheet = parse_sheet(read_bytes(path, _MEGABYTES), path)
    names = sheet.names
    return [row for line in sheet.lines if 0 <= (row := _row(sheet, names, line)).get("step", -1) < 1e15]


def _row(sheet: Sheet, names: list[str], line: list[str]) -> Row:
    numbers = {name: sheet.number(cell) for name, cell in zip(names, line, strict=True) if name and cell}
    return {name: number for name, number in numbers.items() if number is not None}


def _cells(row: Row, names: Sequence[str]) -> list[str]:
    return [_cell(row[name]) if name in row else "" for name in names]


def _cell(value: float) -> str:
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e15 else f"{value:.7g}"
