"""TensorFlow, imported quietly, and the kind of Session that every Q-function runs in."""

import os
from typing import Any, TypeAlias

import numpy as np

from dqn_games.support.errors import silenced_stderr

__all__ = ["Tensor", "device", "new_session", "tf", "v1"]

Tensor: TypeAlias = Any


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with silenced_stderr():  # it prints a few lines on import, whatever its log level
    import tensorflow as tf

    _GPUS = tf.config.list_physical_devices("GPU")

v1 = tf.compat.v1
tf.get_logger().setLevel("ERROR")

# Linux's allocator hands freed memory back to the system, unless it has seen a larger block freed before (see
# M_MMAP_THRESHOLD in `man mallopt`). Fetching a batch's memory anew would take a third of an update from pixels.
np.empty(30_000_000, np.uint8)


def device() -> str:
    return "GPU" if _GPUS else "CPU"


def new_session(graph: Any, threads: int) -> Any:
    """A Session that runs up to `threads` operations at a time, each on one thread.

    These networks are too small for an operation to gain from being split, and whole operations add their
    numbers in a fixed order, which keeps runs repeatable. Even one thread is a pool of TensorFlow's own:
    only there are denormal numbers, which Adam breeds and many CPUs crawl through, flushed to zero.
    """
    config = v1.ConfigProto(intra_op_parallelism_threads=1, allow_soft_placement=True)
    config.inter_op_parallelism_threads, config.use_per_session_threads = threads, True
    config.gpu_options.allow_growth = True
    return v1.Session(graph=graph, config=config)
