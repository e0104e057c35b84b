"""Makes TensorFlow add its numbers in the same order in every process, which an exact resume needs.

TensorFlow reads two settings only once: whether to use oneDNN, when it is imported, and whether all sessions share one
pool of threads, when it is first used. A notebook may do both before it trains, so `import dqn_games` sets them.
"""

import os
import platform
import sys

_ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
_OWN_THREADS = "TF_OVERRIDE_GLOBAL_THREADPOOL"

_came_too_late = False


def prepare_tensorflow() -> None:
    """This does not import TensorFlow, and the user's own Keras models keep all their threads."""
    global _came_too_late
    if platform.machine() in ("x86_64", "AMD64") and _ONEDNN not in os.environ:
        os.environ[_ONEDNN] = "1"  # TensorFlow leaves oneDNN off on older CPUs, at half the speed
        _came_too_late |= "tensorflow" in sys.modules and not _uses_onednn()
    if _OWN_THREADS not in os.environ:
        os.environ[_OWN_THREADS] = "1"
        _came_too_late |= "tensorflow" in sys.modules and _has_started()


def inexact_notice() -> str | None:
    """What to tell the user if TensorFlow had read its settings already."""
    if not _came_too_late:
        return None
    return (
        "TensorFlow was started before dqn_games was imported, so it rounds differently here. Training works, but "
        "may be slower, and does not give exactly the weights that dqn-train or an unbroken run would give. "
        "For that, restart Python and `import dqn_games` before keras and tensorflow."
    )


def _uses_onednn() -> bool:
    from tensorflow.python.util import _pywrap_util_port  # TensorFlow has no public way to ask

    return bool(_pywrap_util_port.IsMklEnabled())


def _has_started() -> bool:
    """Once TensorFlow has made its threads, it refuses to change their number."""
    import tensorflow as tf

    threads = tf.config.threading.get_intra_op_parallelism_threads()
    try:
        tf.config.threading.set_intra_op_parallelism_threads(threads + 1)
    except RuntimeError:
        return True
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    return False
