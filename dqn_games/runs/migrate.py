"""Turns what an older release wrote into today's form, as it is read.

Format 1 is that of every release up to 87f5707. Stored files are never changed. Where old weights need an old
behaviour, a setting that is made here asks for it.
"""

import contextlib
import copy
import csv
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.networks.table import stored_entries, unpack_table
from dqn_games.runs.settings import flatten, nested
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import notice
from dqn_games.support.files import read_bytes

Load = Callable[[Any], Any]
"""Takes a part of a manifest, and returns it with its arrays read from their files."""

# For each old `learner.kind`, the settings that it stood for.
_OLD_KINDS: dict[str, NestedDict] = {
    "replay": {"kind": "dqn"},
    "full_width": {"kind": "returns", "values": "moves", "horizon": 0},
    "lookahead": {"kind": "returns", "every_move": True, "optimizer": "adam", "serious_games": 0.0},
    "cells": {"kind": "returns", "every_move": False, "values": "cells", "serious_games": 0.0},
}

# For each kind of section, how a release behaved that lacked a setting. Today's defaults are therefore free to change.
_NEURAL = {"output_scale": 1.0, "normalize_inputs": False, "normalize_returns": False}
_DESCRIBED = {**_NEURAL, "atoms": 1, "support": [-1.0, 1.0], "noise": 0.0}
_OLD_VALUES: dict[str, NestedDict] = {
    "connect4": {"connect": 4},
    "gym": {"move_limit": 0, "frames": 0, "frame_size": 60, "reduction": "area", "colour": False, "hold": 1},
    "openspiel": {"move_limit": 0, "symmetries": "none"},
    "custom": {"move_limit": 0, "symmetries": "none", "board_range": []},
    "layers": {**_DESCRIBED, "layer_norm": False, "grid_filters": 0},
    "columns": {**_DESCRIBED, "dueling": True},
    "grid": _DESCRIBED,
    "keras": _NEURAL,
    "replay": {
        "both_seats": False,
        "target_share": 1.0,
        "trace_decay": 1.0,
        "fresh_share": 0.0,
        "end_penalty": 0.0,
        "gap_share": 0.0,
        "life_penalty": 0.0,
        "adam_share": 1.0,
        "priority": 0.0,
        "importance": 0.4,
        "augment": False,
        "longest_repeat": 1,
        "epsilon_waits": False,
        "optimizer": "adam",
        "overlap": False,
        "subclass": "",
    },
    "full_width": {"serious_games": 0.0, "optimizer": "adam"},
    "afterstate": {"restart_after": 0},
}

_HASHED_BITS = 22


def settings(values: Mapping[str, Any]) -> NestedDict:
    """Return dotted keys with any old kind or key replaced. A config file has no format, so its names show its age."""
    new = dict(values)
    kind = new.get("learner.kind")
    if isinstance(kind, str) and kind in _OLD_KINDS:
        meaning = {f"learner.{key}": value for key, value in _OLD_KINDS[kind].items()}
        new = {**meaning, **new, "learner.kind": meaning["learner.kind"]}
    if kind == "replay" and "learner.both_seats" in new:  # it also decided where n-step returns stop
        new.setdefault("learner.stop_at_exploring", new["learner.both_seats"])
    is_of_an_old_run = kind in list(_OLD_KINDS) and {"seed", "threads", "save.keep"} <= new.keys()
    if is_of_an_old_run and new.get("game.frames"):
        new.setdefault("game.raw_frames", True)
    if is_of_an_old_run and new.get("learner.optimizer") == "muon":
        new["learner.optimizer"] = "muon_by_width"
    if "learner.full_width" in new:
        new["learner.every_move"] = new.pop("learner.full_width")
    return new


def game_of_record(values: Mapping[str, Any]) -> NestedDict:
    """Return the dotted keys of a saved game. One with frames says how they were taken, unless it is an older one."""
    return {"game.raw_frames": True, **values} if values.get("game.frames") else dict(values)


def from_format_1(manifest: NestedDict, load: Load) -> NestedDict:
    """Return a checkpoint's state in format 2.

    A part that must be worked out from stored arrays becomes a function, which `checkpoint.load` calls. So an agent
    that only plays never reads the files that training needs.
    """
    state = copy.deepcopy(manifest)
    state["config"] = config = _config(state)
    state.setdefault("inherited_steps", 0)
    origin = state.setdefault("origin", {})
    if state["inherited_updates"]:  # this is all that such a run knows of its start
        origin.setdefault("init", {"recipe": f"{state['inherited_updates']} updates", "seed": config["seed"]})
    if fingerprint := state.setdefault("fingerprint", None):
        fingerprint.pop("games", None)
        fingerprint["exact_names"] = "libraries" in fingerprint  # before that, a game's moves could be renamed
        fingerprint.setdefault("libraries", {})
    if "rng" not in state:  # it holds only weights
        state.setdefault("had_masks", False)
        return state

    games = config["parallel_games"]
    state["tally"].setdefault("openers", np.zeros(games, int))
    if config["game"]["name"] == "gym":
        state["games"].setdefault("has_masks", False)
    for agent in state["agents"].values():
        if config["learner"]["kind"] == "dqn":
            _update_dqn(agent, state["step"], games, load)
        elif "recent" in agent and config["learner"]["kind"] == "returns":
            _update_returns_with_horizon(agent, config["learner"]["horizon"], games)
        elif "games" in agent:
            _update_returns_of_duels(agent, config["learner"], load)
        elif config["network"]["kind"] == "tuples":
            _update_tuples(agent["q"], load)
    return state


def _config(state: NestedDict) -> NestedDict:
    config = state["config"]
    game, network, learner = config["game"], config["network"], config["learner"]
    if game["name"] in ("custom", "openspiel"):
        # Such a run took its symmetries from random games, if it was of a plain class or learned a Q for each cell.
        is_plain = game["name"] == "custom" and "histories" in state.get("games", {})
        if is_plain or learner["kind"] == "cells" or network.get("mirror"):
            game.setdefault("symmetries", "found")
    if learner.get("subclass"):
        learner["strict"] = any("verified" in agent for agent in state["agents"].values())
    for section, kind in ((game, game["name"]), (network, network["kind"]), (learner, learner["kind"])):
        for key, value in _OLD_VALUES.get(kind, {}).items():
            section.setdefault(key, value)
    config["eval"].setdefault("earlier", 0)
    return nested(settings(dict(flatten(config))))


def _update_dqn(agent: NestedDict, step: int, games: int, load: Load) -> None:
    agent.pop("verified", None)
    agent.setdefault("step", step)
    agent.setdefault("returns", 0.0)
    agent.setdefault("wait", {"updates": 0, "waiting": False, "only_reward": None})
    for attribute in agent.get("own", {}).values():
        if "array" in attribute:
            attribute.setdefault("shape", partial(_shape_of, attribute["array"], load))
    agent["rotates"] = "openings" in agent  # otherwise each game keeps its opening
    agent.setdefault("openings", np.arange(games))


def _shape_of(array: NestedDict, load: Load) -> list[int]:
    return list(load(array).shape)


def _update_returns_with_horizon(agent: NestedDict, horizon: int, games: int) -> None:
    """The kinds `lookahead` and `cells` counted the waiting moves of all games together."""
    lengths = np.full(games, agent.pop("moves") % horizon)
    agent["waiting"] = {"columns": agent.pop("recent"), "lengths": lengths}
    agent["serious"] = np.zeros(games, bool)


def _update_returns_of_duels(agent: NestedDict, learner: NestedDict, load: Load) -> None:
    """The kind `full_width` stored only targets, since a move that does not end a duel pays 0 and passes the turn."""
    games, fields = agent.pop("games"), agent["replay"]["fields"]

    def columns() -> NestedDict:
        old = load(games)
        played = np.take_along_axis(old["targets"], old["action"][:, :, None], axis=2)[:, :, 0]
        zeros = np.zeros(played.shape)
        noted = {"board": old["board"], "action": old["action"], "played": played, "best": old["targets"].max(axis=2)}
        if learner["every_move"]:
            discounts = zeros - learner["gamma"]
            return {**noted, "targets": old["targets"], "target": played, "reward": zeros, "discount": discounts}
        # The one move that has a target keeps it as its return. Only a Q for each cell depends on the seat.
        return {**noted, "seat": zeros, "reward": played, "discount": zeros}

    def records_of_one_move() -> NestedDict:
        old = load(fields)
        actions, returns = old["targets"].argmax(axis=1), old["targets"].max(axis=1)
        return {"board": old["board"], "seat": np.zeros_like(actions), "action": actions, "return": returns}

    agent["waiting"] = {"columns": columns, "lengths": games["length"]}
    agent["opening"] = lambda: load(games["opening"]) - load(games["length"])
    agent["serious"] = lambda: load(games["opening"]) == -1
    if fields and not learner["every_move"]:
        agent["replay"]["fields"] = records_of_one_move


def _update_tuples(q: NestedDict, load: Load) -> None:
    for name, history in q.get("training", {}).items():
        if history["shape"][0] == 2**_HASHED_BITS < q["weights"][name]["shape"][0]:
            q["training"][name] = partial(_unhashed_history, q["weights"][name], history, load)


def _unhashed_history(weights: NestedDict, history: NestedDict, load: Load) -> NestedDict:
    """The entries of a large table shared 2²² rows of history, by Fibonacci hashing. Each in use gets a copy of its."""
    (size,) = weights["shape"]
    used, _ = stored_entries(load(weights), (size,))
    rows = used.astype(np.uint32) * np.uint32(0x9E3779B1) >> 32 - _HASHED_BITS
    values = unpack_table(load(history), (2**_HASHED_BITS, 2))[rows].ravel()
    # A row has two numbers, so it has two of the bits that say which are present.
    present = np.zeros(size // 4, np.uint8)
    np.bitwise_or.at(present, used // 4, (0b11000000 >> 2 * (used % 4)).astype(np.uint8))
    return {"present": present, "values": values, "unit": 1.0, "shape": [size, 2]}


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
