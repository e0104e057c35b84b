"""The metrics are also written as TensorBoard events, under Stable-Baselines3's tags where it has one.

This is a file of its own because TensorBoard takes a while to import, and only training needs it.
"""

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

TAGS = {
    "updates": "train/n_updates",
    "seconds": "time/time_elapsed",
    "steps_per_second": "time/fps",
    "games": "time/episodes",
    "learning_rate": "train/learning_rate",
    "loss_0": "train/loss",
    "loss_1": "train/loss_1",
    "q_0": "train/mean_q",
    "q_1": "train/mean_q_1",
    "epsilon_0": "rollout/exploration_rate",
    "epsilon_1": "rollout/exploration_rate_1",
    "reward": "rollout/ep_rew_mean",
    "length": "rollout/ep_len_mean",
    "score": "rollout/score",
    "wins_0": "rollout/wins_0",
    "wins_1": "rollout/wins_1",
    "eval_score": "eval/mean_reward",
    "elo": "eval/elo",
    "q_predicted": "eval/q_predicted",
    "q_earned": "eval/q_earned",
    "reward_lowest": "diagnosis/reward_lowest",
    "reward_highest": "diagnosis/reward_highest",
    "random_score": "diagnosis/random_score",
    "q_spread": "diagnosis/q_spread",
    "dead_units": "diagnosis/dead_units",
}


def event_files(folder: Path) -> list[Path]:
    """Return the files of events that training has written in a run's folder, the oldest first."""
    pattern = r"events\.out\.tfevents\.[0-9]+\.dqn-games"
    return sorted(file for file in folder.iterdir() if re.fullmatch(pattern, file.name))


class EventsFile:
    """Each start or resume writes one file. Python opens it, since TensorFlow mishandles some paths."""

    def __init__(self, folder: Path, step: int, rows: Sequence[Mapping[str, float]]) -> None:
        """Training starts from `step`. Its earlier `rows` are written only if their events are gone."""
        now = time.time()
        numbers = [int(file.name.split(".")[3]) for file in event_files(folder)]
        number = max(int(now), max(numbers, default=0) + 1)  # TensorBoard reads the files in the order of their names
        self._path = folder.absolute() / f"events.out.tfevents.{number}.dqn-games"
        # A START makes it forget the steps that a kill undid, but it passes over the first START that it sees.
        start = Event(wall_time=now, step=step + 1, session_log=SessionLog(status=SessionLog.START))
        self._unwritten = [Event(wall_time=now, file_version="brain.Event:2"), start, start]
        if rows and not numbers:
            began = now - rows[-1].get("seconds", 0)
            self._unwritten += [_event(row, began + row.get("seconds", 0)) for row in rows]

    def append(self, row: Mapping[str, float]) -> None:
        """A row that cannot be written goes with the next."""
        self._unwritten.append(_event(row, time.time()))
        with self._path.open("ab") as file:
            for event in self._unwritten:
                RecordWriter(file).write(event.SerializeToString())
        self._unwritten.clear()


def _event(row: Mapping[str, float], when: float) -> Event:
    values = [Summary.Value(tag=tag, simple_value=row[name]) for name, tag in TAGS.items() if name in row]
    return Event(wall_time=when, step=int(row["step"]), summary=Summary(value=values))
