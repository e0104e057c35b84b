"""Says which is the player, where nobody has named it. Two candidates are never chosen between.

The rule: the player is what is named `play`. Without one, it is the only function of `boards` or class with `act`.
A file of Kaggle's agents follows Kaggle's rule, which takes the last callable.

`candidates_among` finds an entry's file by reading, since one of the others may be a training script. That file then
runs, and `the_player_in` finds the player in it.
"""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dqn_games.own import sources
from dqn_games.support.errors import InputError

PLAY = "play"


class Candidate(NamedTuple):
    """A function, class or object that could be a player."""

    file: Path
    name: str


def candidates_among(trees: Mapping[Path, ast.Module]) -> list[Candidate]:
    """Return what could be the player in an entry's files. The helpers of a single `play` are not candidates."""
    defined = {file: sources.definitions(tree) for file, tree in trees.items()}
    declared = [file for file in trees if _declares_play(defined[file])]
    helpers = sources.with_helpers(declared[0]) if len(declared) == 1 else {}
    acting = _classes_with_act(list(defined.values()))
    found = []
    for file, definitions in defined.items():
        if file in declared:
            found.append(Candidate(file, PLAY))
        elif file not in helpers:
            names = [name for name, node in definitions.items() if name in acting or _looks_like_player(name, node)]
            found += [Candidate(file, name) for name in names]
    return found


def could_be_kaggles(tree: ast.Module) -> bool:
    """Whether a file ends with a function of two parameters, whatever their names, that does not make a network."""
    functions = [node for node in sources.definitions(tree).values() if isinstance(node, ast.FunctionDef)]
    parameters = _parameter_names(functions[-1]) if functions else []
    return len(parameters) >= 2 and parameters[0] != "input_shape"


def the_player_in(file: Path, members: Mapping[str, Any], is_connect4: bool) -> str:
    """Return the name of the player among the `members` of a file that has run."""
    defined = sources.definitions(sources.parse(file))
    if _declares_play(defined):
        return PLAY
    players = [name for name, thing in members.items() if name in defined and _is_player(name, thing)]
    callables = [name for name, thing in members.items() if callable(thing)]
    is_for_kaggle = not players or is_kaggles(members[players[-1]], is_connect4)
    if is_for_kaggle and callables:
        last = callables[-1]
        if is_kaggles(members[last], is_connect4):
            # Kaggle's rule chooses among Kaggle's agents. A player of another kind is a rival, unless `last` uses it.
            rivals = [name for name in players if not is_kaggles(members[name], is_connect4)]
            used = _names_used_by(last, defined)
            players = [*(name for name in rivals if name not in used), last]
        elif players:
            raise InputError(
                f"{file}: Kaggle would call {last}, the last callable, and not {players[-1]}; "
                f"end the file with the line `{PLAY} = {players[-1]}`"
            )
    if len(players) != 1:
        could_be = f"it could be any of {', '.join(players)}" if players else "no player was found"
        raise InputError(f"{file}: {could_be}; name the player `{PLAY}`, or give it as {file}:Name")
    return players[0]


def is_kaggles(function: Callable[..., Any], is_connect4: bool) -> bool:
    """Whether a function is like `agent(obs, config)` or `agent(obs)`, and so takes one board in Kaggle's form."""
    parameters = positional_parameters(function)
    if sum(parameter.default is parameter.empty for parameter in parameters) == 2:
        return True
    name = getattr(function, "__name__", "")
    is_ours = len(parameters) == 1 and (name == PLAY or (name == "act" and inspect.ismethod(function)))
    return is_connect4 and not is_ours and bool(parameters) and _is_observation(parameters[0].name)


def positional_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    if isinstance(function, type):  # those would be the parameters of its __init__
        return []
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # it is not callable, or is written in C
        return []
    return [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]


def _names_used_by(name: str, definitions: Mapping[str, ast.AST]) -> set[str]:
    """Return the names that a definition mentions, and those that their definitions mention, and so on."""
    used, waiting = set(), [name]
    while waiting:
        name = waiting.pop()
        if name in definitions and name not in used:
            used.add(name)
            waiting += [node.id for node in ast.walk(definitions[name]) if isinstance(node, ast.Name)]
    return used


def _is_player(name: str, thing: Any) -> bool:
    parameters = [parameter.name for parameter in positional_parameters(thing)]
    return hasattr(thing, "act") or _is_signature_of_player(name, parameters)


def _looks_like_player(name: str, definition: ast.AST) -> bool:
    """Whether this is a player's function, or a function or class that makes one."""
    if isinstance(definition, ast.ClassDef):
        definition = sources.definitions(definition).get("__call__", ast.Pass())
    functions = [node for node in ast.walk(definition) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    return any(_is_signature_of_player(name, _parameter_names(function)) for function in functions)


def _is_signature_of_player(name: str, parameters: Sequence[str]) -> bool:
    return bool(parameters) and (name == "agent" or parameters[0] == "boards" or _is_observation(parameters[0]))


def _is_observation(parameter: str) -> bool:
    return parameter.lower().strip("_").partition("_")[0] in ("obs", "observation")


def _declares_play(definitions: Mapping[str, ast.AST]) -> bool:
    """A helper such as `play(board, column)` does not count, and nor does a flag such as `play = True`."""
    play = definitions.get(PLAY)
    if not isinstance(play, ast.FunctionDef):
        return play is not None and not isinstance(play, ast.Constant)
    parameters = _parameter_names(play)
    return len(parameters) - len(play.args.defaults) == 1 or _is_signature_of_player(PLAY, parameters)


def _classes_with_act(files: Sequence[Mapping[str, ast.AST]]) -> set[str]:
    """Return the names of the classes that have `act`, or inherit it from a class in any of the files."""
    classes = [node for definitions in files for node in definitions.values() if isinstance(node, ast.ClassDef)]
    acting = {node.name for node in classes if "act" in sources.definitions(node)}
    while heirs := {node.name for node in classes if acting & set(map(sources.last_word, node.bases))} - acting:
        acting |= heirs
    return acting


def _parameter_names(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    return [name for name in names if name != "self"]
