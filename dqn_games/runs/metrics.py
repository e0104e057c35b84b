"""A run's metrics have one row for each logged step, with a blank where there is nothing to report.

The run keeps its own record of them. `metrics.csv` is a copy for people, which a spreadsheet may lock or change.
While the run has its record, no number is taken from that copy.

`step`, `updates`, `games` and `seconds` are totals. The other columns are means since the previous row, and _0 and _1
stand for the seats. `q` is the mean of the values being fitted. `reward`, `score` and `length` are per training game,
for the first seat. `eval_score` is against `eval.opponent`. evaluation/symptoms.py measures the diagnosis's
columns, such as `q_spread`, and `events.py` gives each column's tag in TensorBoard.
"""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path

from dqn_games.runs.migrate import old_metrics
from dqn_games.support.errors import InputError, SideJob, notice
from dqn_games.support.files import replace_file

Row = dict[str, float]

RECORD = "metrics.record"  # it is CSV too, but no spreadsheet opens a file of this name
COPY = "metrics.csv"


def read_metrics(run: Path) -> list[Row]:
    """Return the rows of the run in this folder, in the order of their steps."""
    _, rows = _read(run)
    return rows


class MetricsFile:
    """Adds rows to a run's record, and to its copy. A failure is a notice, and the next row makes up for it."""

    def __init__(self, run: Path, columns: Sequence[str], step: int) -> None:
        """Rows past `step` were written before a kill. They are dropped, since those steps are played again."""
        self._record, self._copy = run.absolute() / RECORD, run.absolute() / COPY
        self._recording = SideJob(f"Writing {run / RECORD}")
        self._copying = SideJob(f"Writing {run / COPY}", "training goes on, and no row is lost")

        try:
            earlier_columns, earlier_rows = _read(run)
        except InputError:  # this is a new run
            earlier_columns, earlier_rows = [], []
        self._columns = list(dict.fromkeys([*columns, *earlier_columns]))
        self.rows = [row for row in earlier_rows if row["step"] <= step]
        self._earlier_text = _as_csv(earlier_columns, earlier_rows)
        self._text = bytearray(_as_csv(self._columns, self.rows))
        self._recorded = self._copied = 0  # how many bytes of the text each file has
        self._copy_as_left: tuple[int, int] | None = None
        self._write()

    def append(self, row: Row) -> None:
        self.rows.append(row)
        self._text += _line(self._columns, row)
        self._write()

    def _write(self) -> None:
        with self._recording:
            if not self._recorded:
                replace_file(self._record, bytes(self._text))  # a kill must not leave half of the earlier rows
            else:
                self._write_from(self._recorded, self._record)
            self._recorded = len(self._text)
        with self._copying:
            if self._copy_as_left is None or self._copy_as_left != _stamp(self._copy):
                self._keep_edited_copy()
                self._copied = 0
            self._write_from(self._copied, self._copy)
            self._copied, self._copy_as_left = len(self._text), _stamp(self._copy)

    def _write_from(self, start: int, path: Path) -> None:
        with path.open("ab") as file:  # this fails at once while Excel has the file open
            file.truncate(start)
            file.write(self._text[start:])

    def _keep_edited_copy(self) -> None:
        """Give `metrics.csv` another name, if it holds anything that training did not write."""
        data = self._copy.read_bytes() if self._copy.exists() else b""
        data = data.rstrip(b"\0")  # a power cut can leave zero bytes at the end
        if self._text.startswith(data) or self._earlier_text.startswith(data):
            return
        names = (self._copy.with_name(f"metrics-edited-{number}.csv") for number in itertools.count(1))
        kept = next(name for name in names if not name.exists())
        self._copy.rename(kept)
        notice(f"{COPY} was edited, so it is kept as {kept.name}. Training has begun a new one, with every row.")


def _read(run: Path) -> tuple[list[str], list[Row]]:
    """Return the columns and the rows of a run's record. A run that has no record gets them from its other files."""
    text = (run / RECORD).read_text("ascii", "ignore") if (run / RECORD).exists() else ""
    header, _, body = text.partition("\n")
    columns = header.strip().split(",")
    if columns[0] != "step":
        return old_metrics(run)
    *lines, _ = body.split("\n")  # a last line with no end was cut short by a kill
    rows = []
    for line in lines:
        with contextlib.suppress(ValueError):  # a power cut can spoil a line
            cells = zip(columns, line.strip().split(","), strict=True)
            rows.append({name: float(cell) for name, cell in cells if cell or name == "step"})
    return columns, rows


def _as_csv(columns: Sequence[str], rows: Sequence[Row]) -> bytes:
    header = ",".join(columns) + "\n"
    return header.encode() + b"".join(_line(columns, row) for row in rows)


def _line(columns: Sequence[str], row: Row) -> bytes:
    cells = [_cell(row[name]) if name in row else "" for name in columns]
    return (",".join(cells) + "\n").encode()


def _cell(value: float) -> str:
    is_whole = float(value).is_integer() and abs(value) < 1e15
    return str(int(value)) if is_whole else f"{value:.7g}"


def _stamp(path: Path) -> tuple[int, int] | None:
    """Return what changes when someone saves a file."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
