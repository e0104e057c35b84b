"""Runs a sweep's trials on Ray. A worker trains in a scratch folder and sends the whole run back."""

import json
import logging
import os
import shutil
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.card import report_card
from dqn_games.evaluation.intervals import mean_interval
from dqn_games.interop.sweep_file import Trial
from dqn_games.players.names import Entrant
from dqn_games.runs.checkpoint import PARTIAL
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, RunError, import_extra, notice
from dqn_games.support.files import write_synced
from dqn_games.training.observers import train_run
from dqn_games.training.run import new_run

RESULT = "result.json"
_RETRIES = 3


class Standing(NamedTuple):
    label: str
    score: float
    interval: Sequence[float] | None
    folders: list[Path]


def run_trial(trial: Trial) -> dict[str, bytes]:
    """Train and measure. Returns the run folder's files by relative path."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        with new_run(trial.config, trial.game.load(Path(scratch, "game")), folder) as run:
            train_run(run)
        # Measured on other games than those of the evaluations during training.
        opponent = trial.config.eval.opponent if run.game.players == 2 else "random"
        card = report_card(Entrant(trial.name, run.game, run.agent), [opponent], trial.games)
        line = card["matches"][0] if card["matches"] else {"score": card["mean"], "interval": card["interval"]}
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        return {**files, RESULT: json.dumps(line).encode()}


def run_trials(trials: Sequence[Trial], folder: Path, address: str | None) -> int:
    """Store each trial's run in `folder` as it arrives. Returns how many failed."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = import_extra("ray", "ray")
    try:
        ray.init(address or "local", include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:  # the second, when the cluster has another version
        raise RunError(f"cannot start or join Ray: {' '.join(str(error).split())}") from None
    try:
        most_cpus = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]) or 1
        task = ray.remote(max_retries=_RETRIES, max_calls=1)(run_trial)
        pending = {task.options(num_cpus=min(t.config.threads, most_cpus)).remote(t): t for t in trials}
        failures = 0
        while pending:
            (done,), _ = ray.wait(list(pending))
            trial = pending.pop(done)
            try:
                _store(ray.get(done), folder / trial.name)
                outcome = "done"
            except ray.exceptions.RayError as error:
                failures, outcome = failures + 1, f"failed: {getattr(error, 'cause', error)}"
            notice(f"[{len(trials) - len(pending)}/{len(trials)}] {trial.label}, seed {trial.config.seed}: {outcome}")
        return failures
    finally:
        ray.shutdown()


def check_address(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 2**16):
        raise InputError(f"--address takes HOST:PORT, not '{address}'")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise RunError(f"no Ray cluster answers at {address}: {error}") from None


def is_finished(trial: Trial, folder: Path) -> bool:
    return (folder / trial.name / RESULT).is_file()


def standings(trials: Sequence[Trial], folder: Path) -> list[Standing]:
    """Best first. With several seeds the interval is over their scores; with one, over its games."""
    groups: dict[str, list[Path]] = {}
    for trial in trials:
        if is_finished(trial, folder):
            groups.setdefault(trial.label, []).append(folder / trial.name)
    table = []
    for label, runs in groups.items():
        results: list[NestedDict] = [json.loads((run / RESULT).read_bytes()) for run in runs]
        scores = np.array([result["score"] for result in results])
        # Seeds that happen to tie must not look certain: never narrower than the games' own noise.
        bounds = [result["interval"] for result in results if result["interval"]]
        interval = mean_interval(scores, np.arange(len(scores)))
        if bounds:
            low, high = scores.mean() + (np.mean(bounds, axis=0) - scores.mean()) / np.sqrt(len(scores))
            interval = (min(low, interval[0]), max(high, interval[1])) if interval else (low, high)
        if interval and "opponent" in results[0]:
            interval = (max(0, interval[0]), min(1, interval[1]))
        table.append(Standing(label, float(scores.mean()), interval, runs))
    return sorted(table, key=lambda standing: -standing.score)


def _store(files: dict[str, bytes], target: Path) -> None:
    aside = target.with_name(PARTIAL)
    shutil.rmtree(aside, ignore_errors=True)
    for name, data in files.items():
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        write_synced(aside / name, data)
    shutil.rmtree(target, ignore_errors=True)  # a trial whose result was deleted, to have it run again
    aside.rename(target)
