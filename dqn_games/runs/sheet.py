"""This reads the metrics of a run from before there was a record of them."""

import contextlib
import csv
from pathlib import Path

from dqn_games.support.errors import notice
from dqn_games.support.files import read_bytes


def old_metrics(run: Path) -> tuple[list[str], list[dict[str, float]]]:
    """Return the columns and rows of a run that has only `metrics.csv`. Nothing is written.

    A file that a spreadsheet has changed is not guessed at, since the run's TensorBoard events hold the same rows.
    """
    file = run / "metrics.csv"
    data = read_bytes(file, megabytes=500)
    try:
        columns, rows = _csv_as_written(data)
    except ValueError:
        columns, rows = ["step"], []
        notice(f"{file} has been edited, so its rows are taken from the run's TensorBoard files, if there are any.")
    waiting: list[dict[str, float]] = []  # while Excel had locked the file, new rows went to a second one
    with contextlib.suppress(OSError, ValueError):
        _, waiting = _csv_as_written((run / "metrics-waiting.csv").read_bytes())

    by_step: dict[float, dict[str, float]] = {}
    # The events also have any row that was deleted from the file. The file's own numbers are more exact.
    for row in [*_rows_of_events(run), *rows, *waiting]:
        by_step[row["step"]] = row
    names = [name for row in by_step.values() for name in row]
    return list(dict.fromkeys([*columns, *names])), [by_step[step] for step in sorted(by_step)]


def _csv_as_written(data: bytes) -> tuple[list[str], list[dict[str, float]]]:
    """Raise ValueError unless this has commas, plain numbers and whole steps, as every release wrote."""
    text = data.rstrip(b"\0").decode("ascii")  # a power cut can leave zero bytes at the end
    try:
        columns, *lines = csv.reader(text.splitlines())
    except csv.Error as error:
        raise ValueError(error) from None
    if lines and not text.endswith("\n") and len(lines[-1]) < len(columns):  # a kill has cut it short
        lines.pop()
    rows = [{name: float(cell) for name, cell in zip(columns, line, strict=True) if cell} for line in lines]
    has_our_names = columns[:1] == ["step"] and all(name.isidentifier() for name in columns)
    if not has_our_names or not all(line[0].isdigit() for line in lines):
        raise ValueError("this is not as training wrote it")
    return columns, rows


def _rows_of_events(run: Path) -> list[dict[str, float]]:
    """Return the rows in a run's TensorBoard files, without those that a resume has told TensorBoard to forget."""
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from tensorboard.compat.proto.event_pb2 import Event

    from dqn_games.runs.events import TAGS, event_files

    column_of = {tag: column for column, tag in TAGS.items()}
    rows: list[dict[str, float]] = []
    for file in event_files(run):
        with contextlib.suppress(OSError, DecodeError), file.open("rb") as records:
            size = file.stat().st_size
            # A record is its length in 8 bytes, a checksum in 4, the event, and another checksum.
            while 0 < (length := int.from_bytes(records.read(12)[:8], "little")) <= size - records.tell():
                event = Event.FromString(records.read(length + 4)[:length])
                values = {column_of[v.tag]: v.simple_value for v in event.summary.value if v.tag in column_of}
                if event.HasField("session_log"):
                    rows = [row for row in rows if row["step"] < event.step]
                elif values:
                    rows.append({"step": float(event.step), **values})
    return rows
