"""The code that only an exported `agent.py` runs. Most of it stands in for a library that the file must do without.

Wherever copied code uses a name that is defined here, the file gets this definition. See `copied_code.py`.
"""

import base64
import builtins
import contextlib
import dataclasses
import functools
import sys
import zlib
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from dqn_games.games.game import Game, State, Symmetry
from dqn_games.games.plain.rules import MEMBERS, every_move, replayed
from dqn_games.networks.backends.numpy_ops import OPS, run
from dqn_games.support.arrays import Array


def array_from(dtype: str, shape: tuple[int, ...], text: str) -> Array:
    """Return an array that was stored as compressed text."""
    return np.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype).reshape(shape)


def encode_by_steps(steps: list[Any], boards: Array) -> Any:
    """Run an encoder that is described as steps, as a network is."""
    return run(steps, OPS, {}, boards.astype(np.float32))


def own_state(boards: Any) -> Any:
    """Return a State of dqn-games as this file's State. Boards stay as they are."""
    if not hasattr(boards, "to_move"):
        return boards
    return State(**{field.name: getattr(boards, field.name) for field in dataclasses.fields(State)})


# In place of numba and threadpoolctl


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a loop as plain Python. Arrays of bytes are widened first, since the loop's sums would overflow a byte."""

    def widened(argument: Any) -> Any:
        is_bytes = isinstance(argument, np.ndarray) and argument.dtype == np.int8
        return argument.astype(np.int64) if is_bytes else argument

    return functools.wraps(function)(lambda *arguments: function(*map(widened, arguments)))


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy keeps the number of threads that it has."""
    yield


# In place of Gymnasium


class Space:
    """A space says what an environment's observations or actions look like, as Gymnasium's does."""

    def __init__(self, text: str, **attributes: Any) -> None:
        self._text = text
        vars(self).update(attributes)

    def __repr__(self) -> str:
        return self._text

    def __len__(self) -> int:
        return len(vars(self)["spaces"])


spaces = SimpleNamespace(
    Space=Space,
    **{
        name: type(name, (Space,), {})
        for name in ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple", "Text")
    },
)


def space_of(kind: str, text: str, **attributes: Any) -> Any:
    """Make a space of a kind such as "Box"."""
    return getattr(spaces, kind)(text, **attributes)


# In place of OpenSpiel. The states that `act` is given bring the rules with them.


class SpielObserver:
    """An observer reads a state's observation into `tensor`."""

    def __init__(self, size: int) -> None:
        self.tensor = np.zeros(size, np.float32)

    def set_from(self, state: Any, seat: int) -> None:
        self.tensor[:] = state.observation_tensor(seat)


def spiel_module() -> Any:
    """Return what stands for the module pyspiel. Whatever has a method `get_game` counts as one of its states."""

    class HasGame(type):
        def __instancecheck__(cls, thing: object) -> bool:
            return hasattr(thing, "get_game")

    return SimpleNamespace(State=HasGame("State", (), {}))


# For a user's game


def with_their_moves(game: Any, positions: Any) -> Any:
    """A plain class's moves may be objects of its own, such as an enum's. They are read from the class in use."""
    is_list = isinstance(positions, list | tuple | np.ndarray) and len(positions) > 0
    if is_list and all(hasattr(positions[0], name) for name in MEMBERS):
        moves = every_move(replayed(type(positions[0]), [(None, 0)]))
        if len(moves) != game.actions:
            raise ValueError(f"this agent learned a game of {game.actions} moves, and that class has {len(moves)}")
        game.moves = moves
        game._action_of_move = {move: action for action, move in enumerate(moves)}
    return positions


def batched_game(files: dict[str, list[str]], module_name: str, class_name: str, checked: dict[str, Any]) -> Any:
    """Make a batched game from the lines of its files. `checked` has the members that dqn-games gave it."""
    modules: dict[str, Any] = {"dqn_games": SimpleNamespace(Game=Game, State=State, Symmetry=Symmetry)}

    def import_(name: str, *more: Any, **options: Any) -> Any:
        if name.partition(".")[0] == "pygame":  # the rules are never asked to draw
            return mock.MagicMock()
        if name in files and name not in modules:
            module = modules[name] = ModuleType(f"{__name__}_rules_{name}")
            sys.modules[module.__name__] = module  # a dataclass looks for its module there
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_}
            exec(compile("\n".join(files[name]), f"{name}.py", "exec"), vars(module))
        return modules[name] if name in modules else __import__(name, *more, **options)

    game = getattr(import_(module_name), class_name)()
    vars(game).update(checked)
    return game


def own_encoding(game: Game, name: str) -> Any:
    """Return the encoder of that name which a batched game has itself."""
    return game.encoders()[name]()
