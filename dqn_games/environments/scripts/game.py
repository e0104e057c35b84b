"""Makes a pygame script into a game, which is then like any other environment."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from dqn_games.environments.copies import Copy, Pool
from dqn_games.environments.frames import Camera
from dqn_games.environments.game import GymGame
from dqn_games.environments.names import SCRIPT_FLAGS, SCRIPT_PREFIX, arguments_in, script_title, split_script
from dqn_games.environments.scripts import rehearsal, variables
from dqn_games.environments.scripts.env import Process, Processes, Script, ScriptEnv
from dqn_games.environments.scripts.messages import Menu, Start
from dqn_games.environments.scripts.source import Source, actions_in, name_of
from dqn_games.games.game import State
from dqn_games.own.calls import blame
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, flag, notice, unknown
from dqn_games.support.files import user_path

_MOVE_LIMIT = 2000  # a little over two minutes of play, since a good agent may never lose


def open_script(text: str) -> "ScriptGame":
    """Open what follows `pygame:`. That is FILE.py, and perhaps its flags, as in FILE.py(keys='up', score='points')."""
    file, brackets = split_script(text)
    arguments = arguments_in(brackets)
    for name, value in arguments.items():
        if name not in SCRIPT_FLAGS:
            raise unknown("argument", name, SCRIPT_FLAGS)
        if not isinstance(value, str):
            raise InputError(f"a script's {name} is a text, as in keys='left,right', score='points'")
    return ScriptGame(_Home(user_path(file)), _in_one_spelling(arguments), Camera(), hold=0)


class _Home:
    """This is what the games of one script share, whatever their settings."""

    def __init__(self, path: Path) -> None:
        self.source = Source(path)
        self.processes = Processes()
        self.rehearsed: dict[tuple[object, ...], tuple[Menu, float]] = {}


class ScriptGame(GymGame):
    """A script that lacks its keys or its score cannot be played. It only names the file, for a run that has them."""

    has_frames = True

    def __init__(self, home: _Home, flags: dict[str, str], camera: Camera, hold: int) -> None:
        self._home, self.flags, self._frames_in_a_move = home, flags, hold
        self.source = source = home.source
        if self.is_complete:
            super().__init__(functools.partial(ScriptEnv, self._rehearsed(camera)))
            self._use_camera(camera)
            self.controls = self.controls._replace(takes_taps=not source.reads_held_keys)
        self.gym_id = SCRIPT_PREFIX + source.path.name
        self.code, self.traits, self.changing = (ScriptEnv,), source.checksums, []
        self.move_limit = _MOVE_LIMIT
        self.lacks_arguments = False

    @property
    def name(self) -> str:
        return script_title(self.source.path.name)

    @property
    def is_complete(self) -> bool:
        return "keys" in self.flags and "score" in self.flags

    def with_settings(self, flags: Mapping[str, str], camera: Camera, hold: int) -> "ScriptGame":
        """Return this script as a config describes it."""
        flags = _in_one_spelling(flags)
        for name, value in self.flags.items():
            if flags.get(name) != value:
                raise InputError(f"that run or agent has {flag(name)} `{flags.get(name, '')}`, and not `{value}`")
        game = ScriptGame(self._home, flags, camera, hold)
        game.require_flags()
        return game

    def viewing_settings(self) -> NestedDict:
        return {**super().viewing_settings(), "keys": self.flags["keys"], "hold": self._frames_in_a_move}

    @property
    def board_title(self) -> str:
        frames = self._frames_in_a_move
        return super().board_title + (f" (keys held for {frames} frames)" if frames else "")

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        """All processes get their keys first, so that they use all cores."""
        for bookmark, action in zip(state.extra[:, 0], actions.tolist(), strict=True):
            copy = bookmark.episode.copy
            if bookmark.is_where_its_copy_is() and isinstance(copy, Copy):
                copy.env.unwrapped.begin_step(action)
        return super().step(state, actions, rng)

    def let_go(self) -> None:
        if self.is_complete:
            super().let_go()
        self._home.processes.let_go()

    def _check(self, side_by_side: bool) -> None:
        """Each copy is a process, so copies share nothing."""
        self._factory.supply.has_many = True

    def _pool_for(self, games: int) -> Pool:
        return self._factory.pool()

    # Before it is played

    def _order(self, camera: Camera) -> Start:
        score, over = self.flags.get("score", ""), self.flags.get("over", "")
        menu, taps_keys = Menu((ord(" "),)), not self.source.reads_held_keys
        view = self._frames_in_a_move, camera.frame_size, camera.reduction
        return Start(str(self.source.file), self.source.text, score, over, menu, taps_keys, *view)

    def _rehearsed(self, camera: Camera) -> Script:
        home, start, actions = self._home, self._order(camera), actions_in(self.flags["keys"])
        key = (start.hold, *self.flags.items())
        if key not in home.rehearsed:
            process = home.processes.take()
            with blame(self.source.path):
                home.rehearsed[key] = rehearsal.rehearse(self.source, process, self._order(Camera()), actions)
            home.processes.give_back(process)
        menu, moves_a_second = home.rehearsed[key]
        return Script(str(self.source.path), start._replace(menu=menu), actions, home.processes, moves_a_second)

    def require_flags(self) -> None:
        if not self.is_complete:
            self._refuse_with_suggestions()

    def _refuse_with_suggestions(self) -> NoReturn:
        path = self.source.path
        with blame(path):
            found = rehearsal.suggest(self.source, Process(), self._order(Camera()))
        if self.source.reads_mouse and not found["keys"]:
            raise InputError(f"{path} reads the mouse and names no key, and only keys can be pressed")
        notice(f"Keys that {path} reads: {', '.join(found['keys']) or 'none that it names'}")
        notice(f"What looks like a score: {', '.join(found['score']) or 'nothing'}")
        notice(f"What looks like an ending: {', '.join(found['over']) or 'nothing'}")
        guess: dict[str, Any] = {"keys": ",".join(found["keys"]) or "KEYS", "score": [*found["score"], "VARIABLE"][0]}
        guess |= {"over": found["over"][0]} if found["over"] else {}
        words = [f"--{name} {_quoted(value)}" for name, value in (guess | self.flags).items()]
        flags = " ".join([f"--game {_quoted(SCRIPT_PREFIX + str(path))}", *words])
        notice("These flags are a guess. Take out any key that only starts, pauses or restarts the game.")
        notice("Check them by playing, and then train:")
        notice(f"  dqn-play {flags} --agent human")
        notice(f"  dqn-train {flags}")
        missing = [flag(name) for name in ("keys", "score") if name not in self.flags]
        raise InputError(f"{path} needs {' and '.join(missing)}")


def _in_one_spelling(flags: Mapping[str, str]) -> dict[str, str]:
    """Check the flags that are not empty, and return them in a form in which they can be compared."""
    given = {name: flags[name].strip() for name in SCRIPT_FLAGS if flags.get(name, "").strip(" ,")}
    for name, text in given.items():
        if name == "keys":
            given[name] = ",".join(map(name_of, actions_in(text)[1:]))
        else:
            variables.parsed(text, flag(name))
    return given


def _quoted(word: str) -> str:
    """Double quotes mean the same in every shell. PowerShell needs them around a comma too."""
    word = word.replace('"', "'")  # in an expression, Python reads both alike
    return word if re.fullmatch(r"[\w.:/-]+", word) else f'"{word}"'
