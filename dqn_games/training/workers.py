"""Calls a function for many tasks, each in a new process: on this machine, or on a Ray cluster.

A task whose process dies starts again. One that raises an error does not, since it would only raise it again.
"""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import wait
from typing import Any, NamedTuple

import psutil

from dqn_games.own.calls import cause_of
from dqn_games.runs.checks import memory_available
from dqn_games.support.errors import InputError, RunError, import_extra

_RETRIES = 3
_BYTES_PER_WORKER = 1.5e9  # TensorFlow alone takes about half of this


class Task(NamedTuple):
    argument: Any
    cores: int


class Ending(NamedTuple):
    place: int  # of the task in its list
    result: Any
    fault: str | None = None


def here(function: Callable[[Any], Any], tasks: Sequence[Task]) -> Generator[Ending, None, None]:
    """Yield each task's ending as it comes. As many run at once as this machine has cores and memory for."""
    # A forked process would inherit TensorFlow's threads in an unusable state, and Windows cannot fork at all.
    context = multiprocessing.get_context("spawn")
    waiting = deque(range(len(tasks)))
    running: dict[Any, tuple[int, Any]] = {}  # by the end of its pipe, a task's place and its process
    deaths: Counter[int] = Counter()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            while waiting or running:
                while waiting and _has_room(tasks[waiting[0]], [tasks[place] for place, _ in running.values()]):
                    place = waiting.popleft()
                    ours, theirs = context.Pipe(duplex=False)
                    process = context.Process(target=_work, args=(function, tasks[place].argument, theirs, scratch))
                    process.start()
                    running[ours] = place, process
                    theirs.close()
                # Windows delivers Ctrl-C only between waits.
                for pipe in wait(list(running), timeout=1):
                    place, process = running[pipe]
                    answer = _answer(pipe, process)
                    del running[pipe]
                    if answer is not None:
                        yield Ending(place, *answer)
                    elif deaths[place] < _RETRIES:
                        deaths[place] += 1
                        waiting.append(place)
                    else:
                        yield Ending(
                            place, None, f"its process died {_RETRIES + 1} times (exit code {process.exitcode})"
                        )
        finally:
            for _, process in running.values():
                process.kill()
                process.join()


def on_ray(function: Callable[[Any], Any], tasks: Sequence[Task], address: str) -> Generator[Ending, None, None]:
    """Yield each task's ending as it comes from the cluster at `address`."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = import_extra("ray", "ray")
    try:
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:  # the second, when the cluster has another version
        raise RunError(f"cannot join Ray: {' '.join(str(error).split())}") from None
    try:
        most_cores = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]) or 1
        remote = ray.remote(max_retries=_RETRIES, max_calls=1)(function)
        pending = {
            remote.options(num_cpus=min(task.cores, most_cores)).remote(task.argument): place
            for place, task in enumerate(tasks)
        }
        while pending:
            (done,), _ = ray.wait(list(pending))
            place = pending.pop(done)
            try:
                ending = Ending(place, ray.get(done))
            except ray.exceptions.RayError as error:
                ending = Ending(place, None, str(getattr(error, "cause", error)))
            yield ending
    finally:
        ray.shutdown()


def check_address(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    import_extra("ray", "ray")
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 2**16):
        raise InputError(f"--address takes HOST:PORT, not '{address}'")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise RunError(f"no Ray cluster answers at {address}: {error}") from None


def _has_room(task: Task, running: Sequence[Task]) -> bool:
    """Say whether `task` can start beside those `running`. One task always can."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1  # macOS has none
    fits_cores = task.cores + sum(other.cores for other in running) <= cores
    fits_memory = (len(running) + 1) * _BYTES_PER_WORKER <= memory_available()
    return not running or (fits_cores and fits_memory)


def _answer(pipe: Any, process: Any) -> Any:
    """Return what the process sent, or None if it died first. Either way it has ended afterwards."""
    with pipe:
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            answer = None
    process.join(timeout=10)  # a user's code may have left a thread running
    process.kill()
    process.join()
    return answer


def _work(function: Callable[[Any], Any], argument: Any, pipe: Any, scratch: str) -> None:
    """This is a worker's whole life. It sends a result and a fault, of which one is None."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tempfile.tempdir = scratch  # the parent clears this, even after it has killed a worker
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # the lines of several workers would be mixed
        os.dup2(silence, stream)
    answer: tuple[Any, str | None]
    try:
        answer = function(argument), None
    except (Exception, SystemExit) as error:
        answer = None, cause_of(error)
    pipe.send(answer)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
