"""Trains a sweep's trials, each in a process of its own, on this machine or on a Ray cluster, and ranks them.

A worker trains in a scratch folder and sends the whole run back. A trial whose process dies starts again. One that
raises an error does not, since it would only raise it again.
"""

import contextlib
import json
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dqn_games.environments.processes import cores
from dqn_games.evaluation.card import report_card
from dqn_games.evaluation.intervals import seed_interval
from dqn_games.own.calls import cause_of
from dqn_games.runs.build import memory_available
from dqn_games.runs.checkpoint import PARTIAL
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.settings import VIEW_KEYS
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, RunError, import_extra, notice
from dqn_games.support.files import rename, write_synced
from dqn_games.training.run import Run
from dqn_games.training.sweep_file import Trial
from dqn_games.training.trainer import train_run

RESULT = "result.json"

_RETRIES = 3
_BYTES_PER_WORKER = 1.5e9  # TensorFlow alone takes about half of this
# These keys of `[game]` say how an agent sees or plays a game. Any other changes what a score means.
_NOT_RULES = (*VIEW_KEYS, "keys", "symmetries", "board_range")

T = TypeVar("T")
Outcomes = Generator[tuple[T, Any], None, None]


class Standing(NamedTuple):
    """This is one row of a sweep's table, for trials that differ only in their seed."""

    label: str
    score: float
    interval: Sequence[float] | None
    folders: list[Path]
    scores: list[float]  # one for each seed
    untrained: bool  # with any of its seeds
    findings: list[str]


def run_sweep(trials: Sequence[Trial], folder: Path, address: str | None) -> int:
    """Train the trials that are not finished, and store each in `folder` as it arrives. Return how many failed."""
    left = [trial for trial in trials if not is_finished(trial, folder)]
    if left and address is not None:
        _check_address(address)
    notice(f"{len(trials)} trials, {len(trials) - len(left)} already finished, in {folder}.")
    if not left:
        return 0
    folder.mkdir(parents=True, exist_ok=True)
    outcomes = in_processes(run_trial, left, _room_for(left)) if address is None else _on_ray(left, address)
    failures = 0
    with RunFolder(folder).locked(), contextlib.closing(outcomes):
        for count, (trial, outcome) in enumerate(outcomes, 1):
            heading = f"[{count}/{len(left)}] {trial.label}, seed {trial.config.seed}"
            if isinstance(outcome, BaseException):
                failures += 1
                notice(f"{heading}: failed: {outcome}")
            else:
                _store(outcome, folder / trial.name)
                notice(f"{heading}: done")
    return failures


def run_trial(trial: Trial) -> dict[str, bytes]:
    """Train and measure, in a worker. Return the files of the run's folder, by their relative paths."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            with trial.request(Path(scratch)).opened() as run:
                train_run(run)
            result = _measured(run, trial.games)
        except (Exception, SystemExit) as error:  # a user's own exception may not survive the way back
            raise RunError(cause_of(error)) from None
        folder = run.folder.path
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        return {**files, RESULT: json.dumps(result).encode()}


def _measured(run: Run, games: int) -> NestedDict:
    """The agent is measured on other games than those of the evaluations during training."""
    opponent = "random" if run.game.players == 1 else run.config.eval.opponent
    agent = replace(run.agent, name="trial", trained=run.trained)
    card = report_card(agent, [opponent], games)
    score = card["matches"][0] if card["matches"] else {"score": card["mean"], "interval": card["interval"]}
    findings = {found["finding"]: found["text"] for found in (*card["diagnosis"], *run.diagnosis)}
    return {**score, "untrained": card["untrained"], "findings": list(findings.values())}


def _store(files: dict[str, bytes], target: Path) -> None:
    """Write aside, then rename, so that a trial's folder appears whole or not at all."""
    aside = target.with_name(PARTIAL)
    shutil.rmtree(aside, ignore_errors=True)
    for name, data in files.items():
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        write_synced(aside / name, data)
    shutil.rmtree(target, ignore_errors=True)  # a trial whose result was deleted, to have it run again
    rename(aside, target)


def is_finished(trial: Trial, folder: Path) -> bool:
    return (folder / trial.name / RESULT).is_file()


def standings(trials: Sequence[Trial], folder: Path) -> list[list[Standing]]:
    """Return a table for each game and opponent, since only their own scores can be compared.

    The best comes first in a table, and the untrained last.
    """
    tables: dict[str, dict[str, list[Trial]]] = {}
    for trial in trials:
        if is_finished(trial, folder):
            rules = {key: value for key, value in trial.config.game if key not in _NOT_RULES}
            table = tables.setdefault(repr([rules, trial.config.eval.opponent]), {})
            table.setdefault(trial.label, []).append(trial)
    ranked = []
    for table in tables.values():
        rows = [_standing(seeds, folder) for seeds in table.values()]
        ranked.append(sorted(rows, key=lambda standing: (standing.untrained, -standing.score)))
    return ranked


def _standing(seeds: Sequence[Trial], folder: Path) -> Standing:
    """With several seeds the interval is over their scores; with one, over its games."""
    runs = [folder / trial.name for trial in seeds]
    results: list[NestedDict] = [json.loads((run / RESULT).read_bytes()) for run in runs]
    scores = [result["score"] for result in results]
    over_games = [result["interval"] for result in results]
    interval = seed_interval(scores, over_games, is_share="opponent" in results[0]) or over_games[0]
    findings = [
        f"{trial.label}, seed {trial.config.seed}: {text}"
        for trial, result in zip(seeds, results, strict=True)
        for text in result["findings"]
    ]
    untrained = any(result["untrained"] for result in results)
    return Standing(seeds[0].label, float(np.mean(scores)), interval, runs, scores, untrained, findings)


# On this machine


def in_processes(function: Callable[[T], Any], items: Sequence[T], at_once: int) -> Outcomes[T]:
    """Call `function` for each item in a new process. Yield each item as it ends, with its result or its error."""
    # A forked process would inherit TensorFlow's threads in an unusable state, and Windows cannot fork at all.
    spawn = multiprocessing.get_context("spawn")
    waiting = deque((item, 0) for item in items)  # each with the number of times that its process has died
    running: dict[Future[Any], tuple[T, int, ProcessPoolExecutor]] = {}
    earlier_children = set(multiprocessing.active_children())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    item, deaths = waiting.popleft()
                    # Each item has its own pool, since one process that dies breaks its whole pool.
                    pool = ProcessPoolExecutor(1, spawn, initializer=_prepare_worker, initargs=(scratch,))
                    running[pool.submit(function, item)] = item, deaths, pool
                # Windows delivers Ctrl-C only between waits.
                done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                for future in done:
                    item, deaths, pool = running.pop(future)
                    pool.shutdown(wait=False)  # a user's code may have left a thread running
                    error = future.exception()
                    if not isinstance(error, BrokenProcessPool):
                        yield item, error or future.result()
                    elif deaths < _RETRIES:
                        waiting.append((item, deaths + 1))
                    else:
                        yield item, RunError(f"its process died {deaths + 1} times")
        finally:
            for worker in set(multiprocessing.active_children()) - earlier_children:
                worker.kill()
                worker.join()


def _room_for(trials: Sequence[Trial]) -> int:
    """Return how many of these trials this machine has the cores and the memory to train at once."""
    by_cores = cores() // max(trial.config.threads for trial in trials)
    by_memory = int(memory_available() // _BYTES_PER_WORKER)
    return max(1, min(by_cores, by_memory))


def _prepare_worker(scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tempfile.tempdir = scratch  # the parent clears this, even after it has killed a worker
    # The lines of several workers would be mixed. On a Windows console, the objects must change with the descriptors.
    sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8", errors="replace")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


# On a Ray cluster


def _on_ray(trials: Sequence[Trial], address: str) -> Outcomes[Trial]:
    """Yield each trial as it comes from the cluster at `address`, with its result or its error."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = import_extra("ray", "ray")
    try:
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:  # the second, when the cluster has another version
        raise RunError(f"cannot join Ray: {' '.join(str(error).split())}") from None
    try:
        most_cores = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]) or 1
        remote = ray.remote(max_retries=_RETRIES, max_calls=1)(run_trial)
        running = {}
        for trial in trials:
            its_cores = min(trial.config.threads, most_cores)
            running[remote.options(num_cpus=its_cores).remote(trial)] = trial
        while running:
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayError as error:
                outcome = getattr(error, "cause", error)
            yield running.pop(done), outcome
    finally:
        ray.shutdown()


def _check_address(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    import_extra("ray", "ray")
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 2**16):
        raise InputError(f"--address takes HOST:PORT, not '{address}'")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise RunError(f"no Ray cluster answers at {address}: {error}") from None
