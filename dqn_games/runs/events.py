"""The metrics again as TensorBoard events, under Stable-Baselines3's tags where it has one."""

import time
from collections.abc import Sequence
from pathlib import Path

from dqn_games.errors import RunError
from dqn_games.networks.tensorflow import tf, v1
from dqn_games.runs.metrics import Row

_TAGS = {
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
}


class EventsFile:
    def __init__(self, folder: Path, rows: Sequence[Row]) -> None:
        """Replaces the folder's events with `rows`, so that no step appears twice after a resume."""
        for old in folder.glob("events.out.tfevents.*.dqn-games"):
            old.unlink()
        self._path = folder.absolute() / f"events.out.tfevents.{int(time.time())}.dqn-games"
        self._writer = None
        self._write([v1.Event(wall_time=time.time(), file_version="brain.Event:2"), *map(_event, rows)])

    def append(self, row: Row) -> None:
        self._write([_event(row)])

    def _write(self, events: Sequence["v1.Event"]) -> None:
        try:
            writer = self._writer = self._writer or tf.io.TFRecordWriter(str(self._path))
            for event in events:
                writer.write(event.SerializeToString())
            writer.flush()
        except tf.errors.OpError as error:
            raise RunError(f"cannot write to {self._path.parent}: {error.message.rpartition('; ')[2]}") from None


def _event(row: Row) -> "v1.Event":
    values = [v1.Summary.Value(tag=tag, simple_value=row[name]) for name, tag in _TAGS.items() if name in row]
    return v1.Event(wall_time=time.time(), step=int(row["step"]), summary=v1.Summary(value=values))
