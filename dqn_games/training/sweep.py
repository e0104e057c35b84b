"""Trains a sweep's trials and ranks them. A worker trains in a scratch folder and sends the whole run back."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.card import report_card
from dqn_games.evaluation.intervals import seed_interval
from dqn_games.players.names import Entrant
from dqn_games.runs.checkpoint import PARTIAL
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import notice
from dqn_games.support.files import write_synced
from dqn_games.training import workers
from dqn_games.training.observers import train_run
from dqn_games.training.sweep_file import Job, Trial

RESULT = "result.json"
# These keys of `[game]` say how an agent sees or plays a game. Any other changes what a score means.
_NOT_RULES = ("frames", "frame_size", "reduction", "hold", "symmetries", "board_range")


class Standing(NamedTuple):
    label: str
    score: float
    interval: Sequence[float] | None
    folders: list[Path]
    scores: list[float]  # one for each seed
    untrained: bool  # with any of its seeds
    findings: list[str]


def run_trial(job: Job) -> dict[str, bytes]:
    """Train and measure. Returns the run folder's files by relative path."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with job.request(Path(scratch)).opened() as run:
            train_run(run)
        # It is measured on other games than those of the evaluations during training.
        opponent = run.config.eval.opponent if run.game.players == 2 else "random"
        agent = replace(run.agent, trained=run.trained)
        card = report_card(Entrant("trial", run.game, agent), [opponent], job.games)
        line = card["matches"][0] if card["matches"] else {"score": card["mean"], "interval": card["interval"]}
        findings = {found["finding"]: found["text"] for found in (*card["diagnosis"], *run.diagnosis)}
        line |= {"untrained": card["untrained"], "findings": list(findings.values())}
        folder = run.folder.path
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        return {**files, RESULT: json.dumps(line).encode()}


def run_trials(trials: Sequence[Trial], folder: Path, address: str | None) -> int:
    """Store each trial's run in `folder` as it arrives. Returns how many failed."""
    tasks = [workers.Task(trial.job, trial.config.threads) for trial in trials]
    endings = workers.here(run_trial, tasks) if address is None else workers.on_ray(run_trial, tasks, address)
    failures = 0
    with contextlib.closing(endings):
        for count, (index, files, fault) in enumerate(endings, 1):
            trial = trials[index]
            if fault is None:
                _store(files, folder / trial.name)
            else:
                failures += 1
            outcome = "done" if fault is None else f"failed: {fault}"
            notice(f"[{count}/{len(trials)}] {trial.label}, seed {trial.config.seed}: {outcome}")
    return failures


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
    unsorted = [[_standing(seeds, folder) for seeds in table.values()] for table in tables.values()]
    return [sorted(table, key=lambda standing: (standing.untrained, -standing.score)) for table in unsorted]


def _standing(seeds: Sequence[Trial], folder: Path) -> Standing:
    """With several seeds the interval is over their scores; with one, over its games."""
    runs = [folder / trial.name for trial in seeds]
    results: list[NestedDict] = [json.loads((run / RESULT).read_bytes()) for run in runs]
    scores, over_games = [result["score"] for result in results], [result["interval"] for result in results]
    interval = seed_interval(scores, over_games, is_share="opponent" in results[0]) or over_games[0]
    findings = [
        f"{trial.label}, seed {trial.config.seed}: {text}"
        for trial, result in zip(seeds, results, strict=True)
        for text in result["findings"]
    ]
    untrained = any(result["untrained"] for result in results)
    return Standing(seeds[0].label, float(np.mean(scores)), interval, runs, scores, untrained, findings)


def _store(files: dict[str, bytes], target: Path) -> None:
    aside = target.with_name(PARTIAL)
    shutil.rmtree(aside, ignore_errors=True)
    for name, data in files.items():
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        write_synced(aside / name, data)
    shutil.rmtree(target, ignore_errors=True)  # a trial whose result was deleted, to have it run again
    aside.rename(target)
