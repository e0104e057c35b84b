"""The format `python`: one file with `act` and `q_values`, which needs only NumPy, and OpenCV if it sees frames.

The file holds the agent's own objects and the package's own code for them. So it reads observations, obeys masks and
looks ahead exactly as `load_agent`'s agent does. This module says which objects must be exchanged for that.
"""

import builtins
import copy
import importlib.util
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import Template
from types import SimpleNamespace
from typing import Any

import numpy as np

from dqn_games.export import stand_ins
from dqn_games.export.copied_code import LIBRARIES, CopiedCode, is_ours
from dqn_games.export.copied_objects import CopiedObjects, Made
from dqn_games.export.description import Export, shown_name
from dqn_games.export.encoders import described_game, is_built_in
from dqn_games.games.encoders import DrawnEncoder, Encoder
from dqn_games.games.game import Game, State, Symmetry
from dqn_games.games.openspiel import OpenSpielGame
from dqn_games.games.plain.game import PlainGame
from dqn_games.networks.settings import KerasSettings, NeuralSettings, TuplesSettings
from dqn_games.networks.spec import NetworkSpec
from dqn_games.own.calls import shown_names
from dqn_games.own.sources import with_helpers
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError

_NEVER_CALLED = ("searched", "start")  # the file does not search or start games, though its code has these names
_SPACE_ATTRIBUTES = ("shape", "dtype", "n", "nvec", "start", "spaces")

_FILE = Template('''"""The agent $name, which plays $game. It was written by dqn-export.

It needs $needs, in Python 3.10 or later. If this file is agent.py, use it like this:

    import numpy as np
    import agent

$usage

It is also a player for dqn-eval and dqn-tournament.
"""

$imports


def act(boards, legal=None):
    """Return the best legal move in each position. `legal` may forbid moves, with a mask of 0s and 1s for each."""
    return AGENT.act($given, legal)


def q_values(boards):
    """Return what each move is worth to the player who makes it: float [N, $actions]."""
    return AGENT.q_values($given)


play = act


# You need not read on. This part is the code with which dqn-games plays, copied from it.

$code


# This part is the agent itself: its game, its encoder, and its network's steps and weights.

$objects
AGENT = $agent_variable
GAME = AGENT.game
''')


def python_agent(agent: Agent) -> Export:
    try:
        source = _source(agent)
    except InputError as error:
        raise InputError(f"{agent.name} cannot be exported as python: {error}") from None

    def run_file(state: State) -> Any:
        module: NestedDict = {"__name__": __name__, "__builtins__": {**vars(builtins), "__import__": _import_library}}
        exec(source, module)
        q = module["q_values"](agent.game.unparse(state))
        moves = module["act"](module["State"](**vars(state)))  # unlike boards, a State holds any action masks
        if list(map(str, moves)) != list(map(str, agent.act(state))):
            raise ValueError("it makes other moves than the agent")
        return q

    return Export(source, run_file, lambda state: agent.q_values(agent.game.unparse(state)))


def _import_library(name: str, *more: Any, **options: Any) -> Any:
    """While the file is checked, it can import only what it will find on another machine."""
    if name.partition(".")[0] not in LIBRARIES:
        raise ImportError(f"it imports {name}, and an exported file may need only NumPy")
    return __import__(name, *more, **options)


def _source(agent: Agent) -> bytes:
    """Return the file. It is all ASCII, so that no editor or upload form can damage it."""
    _check_kind(agent)
    game = agent.game
    code = CopiedCode(stand_ins, _NEVER_CALLED)
    objects = CopiedObjects(code, partial(_exchanged, agent))
    if not is_ours(type(game)):
        for kind in (Game, State, Symmetry):
            code.add_whole(kind)
    given = "boards"
    if not game.is_opaque:
        given = f"{code.add(stand_ins.own_state)}(boards)"
    elif isinstance(game, PlainGame) and not _has_literal_moves(game):
        given = f"{code.add(stand_ins.with_their_moves)}(GAME, boards)"
    code.add_class_of(agent, "act", "q_values", "game")
    agent_variable = objects.source_of(replace(agent, name=shown_name(agent)))
    objects_text = objects.text()  # this comes first, since it finds the rest of the code

    text = _FILE.substitute(
        name=_in_docstring(shown_name(agent)),
        game=_in_docstring(game.name),
        needs="NumPy and OpenCV" if "import cv2" in code.imports else "NumPy",
        usage="\n".join(f"    {_in_docstring(line)}".rstrip() for line in _usage(agent)),
        imports="\n".join(sorted(code.imports, key=lambda line: (line.startswith("from"), line))),
        given=given,
        actions=game.actions,
        code=code.text(),
        objects=objects_text,
        agent_variable=agent_variable,
    )
    return text.encode("ascii", "backslashreplace")


def _check_kind(agent: Agent) -> None:
    if agent.search:
        raise InputError(f"the file does not search, so leave out @{agent.search}")
    if isinstance(agent.config.network, KerasSettings):
        raise InputError("a Keras network of your own needs TensorFlow; use --format onnx or savedmodel")
    if isinstance(agent.config.network, TuplesSettings):
        raise InputError("it has tuple tables and no network; use --format html, or an agent of the preset deep")


def _usage(agent: Agent) -> list[str]:
    """Return the lines of an example, for the top of the file."""
    game, after = agent.game, []
    needs_masks = agent.had_masks or (game.is_environment and game.has_masks)
    if game.is_environment:
        before = ["observation, info = env.reset()"]
        boards = "[observation]"
        if game.has_frames:
            count = game.viewing_settings()["frames"]
            before = [f"frames = [frame]  # the game's pictures, oldest first; it looks at the last {count}"]
            boards = "[frames]"
        if needs_masks:
            before.append('mask = info["action_mask"]  # or wherever the environment keeps it')
        hold = game.viewing_settings().get("hold", 1)
        after = ["env.step(move)" + (f"  # {hold} times, since it learned to hold each action" if hold > 1 else "")]
        if keys := game.viewing_settings().get("keys"):  # it is a pygame script
            how_long = f"{hold} frames" if hold else "a fifteenth of a second"
            before.insert(0, "frame = pygame.surfarray.array3d(screen).swapaxes(0, 1)")
            after = [f"keys = {['', *keys.split(',')]}[move]  # hold these for {how_long}, and then add a frame"]
            after.append("# A script that looks only for KEYDOWN needs a new such event in each move.")
    elif isinstance(game, PlainGame):
        before, boards, after = [f"game = {game.name}()  # your own class"], "[game]", ["game.play(move)"]
    elif isinstance(game, OpenSpielGame):
        before = [f"state = pyspiel.load_game('{game.string}').new_initial_state()  # after any chance"]
        boards, after = "[state]", ["state.apply_action(move)"]
    elif game.extra_values:
        before, boards = ["state = agent.GAME.state_of(boards, extra)  # the game's rules are in this file"], "state"
    else:
        cells = {"connect4": "top row first: 0 empty, 1 first player, 2 second", "2048": "the tiles, 0 for empty"}
        about = cells.get(game.name, "the game's rules are in this file")
        before, boards = [f"board = np.zeros({game.shape}, int)  # {about}"], "[board]"
    masks = ", legal=[mask]" if needs_masks else ""
    calls = [f"values = agent.q_values({boards})[0]  # a number for each move", f"move = agent.act({boards}{masks})[0]"]
    return [*before, *calls, *after]


def _in_docstring(text: str) -> str:
    """Return a user's text in a form that cannot end a docstring."""
    return text.encode("unicode_escape").decode().replace('"""', r"\"\"\"")


def _exchanged(agent: Agent, thing: Any) -> Any:
    """Return what the file holds in place of an object that needs more than NumPy. Any other stays as it is."""
    if isinstance(thing, NetworkSpec):
        return SimpleNamespace(steps=thing.steps)
    if isinstance(thing, Encoder) and isinstance(agent.config.network, NeuralSettings):
        return _exported_encoder(thing, agent.config.network.encoder)
    if isinstance(thing, Game):
        return _exported_game(thing)
    if agent.game.is_environment:
        return _exported_space(thing)
    return thing


def _exported_encoder(encoder: Encoder, name: str) -> Encoder:
    """The encoders that are compiled, or that draw, are run from their description as steps."""
    game = encoder.game
    if isinstance(encoder, DrawnEncoder):
        raise InputError("it sees the board as pygame draws it, and the file may need only NumPy")
    if name not in game.encoders():
        return encoder
    if not is_ours(type(game)):
        return Encoder(game, Made(stand_ins.own_encoding, game, name))  # type: ignore[arg-type]
    if not (is_built_in(game) or game.has_frames):
        return encoder
    net = NetworkSpec(game.shape)
    described_game(game).encoders()[name](net, net.reshape(net.input, int(np.prod(game.shape))))
    return Encoder(game, partial(stand_ins.encode_by_steps, net.steps))


def _exported_game(game: Game) -> Any:
    if not is_ours(type(game)):
        return _with_its_files(game)
    exported = copy.copy(game)
    if isinstance(game, PlainGame) and not _has_literal_moves(game):
        vars(exported).update(moves=[], _action_of_move={})  # `with_their_moves` fills them
    if isinstance(game, OpenSpielGame):
        observer = Made(stand_ins.SpielObserver, game.shape[0] - 1)
        vars(exported).update(_pyspiel=Made(stand_ins.spiel_module), _observation=observer)
    return exported


def _has_literal_moves(game: PlainGame) -> bool:
    """Return whether the moves are made only of numbers, texts and tuples, so that the file can list them."""

    def is_literal(move: object) -> bool:
        if type(move) is tuple:
            return all(map(is_literal, move))
        return move is None or type(move) in (bool, int, float, str)

    return all(map(is_literal, game.moves))


def _with_its_files(game: Game) -> Made:
    """A batched game is given only boards, so the file needs its rules. It gets the user's file and its helpers."""
    kind = type(game)
    loaded_files = {Path(name).stem: Path(name) for name in shown_names}
    file = loaded_files.get(kind.__module__)
    if file is None:
        raise InputError(f"its rules are in the package {kind.__module__}, and only single files can be copied")
    files = {path.stem: importlib.util.decode_source(path.read_bytes()).split("\n") for path in with_helpers(file)}
    checked = {name: getattr(game, name) for name in ("players", "actions", "shape", "cell_values", "symmetries")}
    settable = {name: value for name, value in checked.items() if name in vars(game)}
    return Made(stand_ins.batched_game, files, file.stem, kind.__name__, settable)


def _exported_space(thing: Any) -> Any:
    from gymnasium import spaces

    if not isinstance(thing, spaces.Space) or is_ours(type(thing)):
        return thing
    kind = next(base.__name__ for base in type(thing).__mro__ if hasattr(stand_ins.spaces, base.__name__))
    attributes = {name: getattr(thing, name) for name in _SPACE_ATTRIBUTES if hasattr(thing, name)}
    if isinstance(thing, spaces.Dict):
        attributes["spaces"] = dict(thing.spaces)
    return Made(stand_ins.space_of, kind, " ".join(repr(thing).split())[:200], **attributes)
