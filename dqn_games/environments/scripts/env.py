"""Starts the processes that run a script, and makes each of them a Gymnasium environment."""

import contextlib
import os
import pickle
import subprocess
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from dqn_games.environments.scripts.messages import PICTURE, Fault, Frame, Start
from dqn_games.environments.scripts.source import name_of
from dqn_games.own import pipes, user_code
from dqn_games.support.arrays import Array
from dqn_games.support.errors import RunError, notice

_MOST_FAULTS = 20  # in a row, with no episode between them that went well
_SECONDS_TO_END = 2
_ENVIRONMENT = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYTHONHASHSEED": "0",  # a set of texts then has the same order in every process
    "PYTHONIOENCODING": "utf-8",
    "OPENBLAS_NUM_THREADS": "1",
}


class Process:
    """A process runs one episode at a time, of any script. What the script prints is dropped."""

    def __init__(self) -> None:
        self._launch()

    def _launch(self) -> None:
        runner = f"{__package__}.runner"
        options = {"env": os.environ | _ENVIRONMENT, "stderr": subprocess.DEVNULL}
        self._popen = pipes.start_python(runner, user_code.callers_path(), bare=True, **options)
        self._close = weakref.finalize(self, _close, self._popen)
        self._replies_owed = 0

    def send(self, order: object) -> None:
        self._replies_owed += 1
        pipes.send(self._popen.stdin, order)

    def reply(self) -> Any:
        """Return the reply to the latest order. The process reports a hang by itself, so this cannot wait for ever."""
        assert self._popen.stdout
        try:
            while self._replies_owed:
                reply = pickle.load(self._popen.stdout)
                self._replies_owed -= 1
        except (EOFError, OSError, pickle.UnpicklingError):
            self._close()
            return Fault(f"its process has crashed or hung, and ended with the code {self._popen.returncode}")
        except BaseException:  # after Ctrl-C, half of a reply may be left in the pipe
            self._close()
            raise
        if isinstance(reply, Fault) and reply.is_hang:
            self._close()
        return reply

    def ask(self, order: object) -> Any:
        self.send(order)
        return self.reply()

    def start(self, order: Start) -> Frame | Fault:
        """Begin an episode. If the last one could not be ended in any other way, its process has gone."""
        reply = self.ask(order) if self._close.alive else None
        if reply is None or not (self._close.alive or reply.is_hang):
            self._launch()
            reply = self.ask(order)
        return reply  # type: ignore[no-any-return]


def _close(popen: subprocess.Popen[bytes]) -> None:
    pipes.close(popen.stdin)
    pipes.close(popen.stdout)
    with contextlib.suppress(subprocess.TimeoutExpired):
        popen.wait(_SECONDS_TO_END)
    popen.kill()
    popen.wait()


class Processes:
    """These are a script's idle processes. They are kept, since a new one takes as long as hundreds of moves."""

    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._are_needed = True

    def take(self) -> Process:
        self._are_needed = True
        return self._idle.pop() if self._idle else Process()

    def give_back(self, process: Process) -> None:
        if self._are_needed:
            self._idle.append(process)

    def let_go(self) -> None:
        """End the idle processes, and each of the others as soon as it is given back."""
        self._idle, self._are_needed = [], False


@dataclass(eq=False)
class Script:
    """This is what all copies of a script share."""

    name: str
    start: Start  # with any seed
    actions: Sequence[frozenset[int]]
    processes: Processes
    moves_a_second: float = 15
    faults_in_a_row: int = 0
    told: set[str] = field(default_factory=set)

    def tell_of(self, fault: Fault) -> None:
        """A fault costs only its episode, unless no episode goes well any more."""
        self.faults_in_a_row += 1
        if self.faults_in_a_row >= _MOST_FAULTS:
            raise RunError(f"it has failed in {_MOST_FAULTS} episodes in a row: {fault.cause}")
        place = fault.cause.partition(":")[0]
        if place not in self.told:
            self.told.add(place)
            notice(f"{self.name} has failed, which ends only that episode: {fault.cause}")


class ScriptEnv(gymnasium.Env[Array, Any]):
    """An observation is the screen, made small. A reward is the change of the score."""

    gives_small_frames = True  # so `render` must be asked for the picture that people see

    def __init__(self, script: Script) -> None:
        self._script = script
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": script.moves_a_second}
        side = script.start.frame_size
        self.observation_space = gymnasium.spaces.Box(0, 255, (side, side, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(script.actions))
        self._process = script.processes.take()
        self._has_begun_step = False
        self._goes_well = False  # whether the episode has had a move, and no fault

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        if self._goes_well:
            self._script.faults_in_a_row = 0
        seed = seed or 0
        while isinstance(reply := self._process.start(self._script.start._replace(seed=seed)), Fault):
            self._script.tell_of(reply)
            seed += 1
        self._frame, self._has_begun_step, self._goes_well = reply, False, False
        return reply.picture, {}

    def begin_step(self, action: int) -> None:
        """Let the process make its move while others make theirs. `step` then only waits for the result."""
        self._process.send(self._script.actions[action])
        self._has_begun_step = True

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._has_begun_step:
            self.begin_step(action)
        self._has_begun_step = False
        before, reply = self._frame, self._process.reply()
        self._goes_well = isinstance(reply, Frame)
        if isinstance(reply, Fault):
            self._script.tell_of(reply)
            return before.picture, 0.0, False, True, {"script failed": True}
        self._frame = reply
        return reply.picture, reply.score - before.score, reply.is_last, False, {}

    def render(self) -> Any:
        picture = self._process.ask(PICTURE)
        return self._frame.picture if isinstance(picture, Fault) else picture

    def close(self) -> None:
        self._script.processes.give_back(self._process)

    def get_keys_to_action(self) -> dict[tuple[int, ...], int]:
        return {tuple(keys): action for action, keys in enumerate(self._script.actions)}

    def get_action_meanings(self) -> list[str]:
        return [name_of(keys) or "no key" for keys in self._script.actions]
