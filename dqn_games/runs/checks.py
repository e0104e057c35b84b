"""Refuses a config whose parts do not fit each other, its game or this machine, before any is built."""

import contextlib
from pathlib import Path

import psutil

from dqn_games.games.game import Game
from dqn_games.runs.config import Config
from dqn_games.support.errors import InputError
from dqn_games.support.settings import gigabytes

CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def check_parts(config: Config, game: Game) -> None:
    config.learner.check(game, config.network)
    config.network.check(game)
    each = config.learner.memory(game, config.network, config.parallel_games)
    needed, total = config.learner.count(game) * sum(each.values()), memory_available()
    if needed > total:
        raise InputError(
            f"these settings need {gigabytes(needed)} of memory and this machine has {gigabytes(total)}; "
            f"most of it is for {max(each, key=each.__getitem__)}"
        )


def memory_available() -> int:
    """The machine's, or a container's limit. psutil does not know of those."""
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no such container, or "max"
            limits.append(int(path.read_text()))
    return min(limits)
