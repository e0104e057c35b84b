"""Finds the player in files whose user has not named it. The files are only read: one may be a training script."""

import ast
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dqn_games.support.errors import InputError
from dqn_games.support.files import read_bytes

PREFERRED = "play"
_MAX_MEGABYTES = 100  # Kaggle's agents hold their weights


class Candidate(NamedTuple):
    """A function, class or object that could be a player."""

    file: Path
    name: str
    is_sure: bool  # it has `act`, or its parameters have the names that players' have


class Source(NamedTuple):
    """A Python file, parsed."""

    file: Path
    tree: ast.Module

    @classmethod
    def read(cls, file: Path) -> "Source":
        data = read_bytes(file, _MAX_MEGABYTES)
        try:
            with warnings.catch_warnings(action="ignore"):
                return cls(file, ast.parse(data))
        except SyntaxError as error:
            place = f"{file}, line {error.lineno}" if error.lineno else file
            if "utf-8" in error.msg.lower() or "null bytes" in error.msg:  # as in Windows' ANSI and UTF-16
                raise InputError(f"{file} is not UTF-8 text; save it again with the encoding UTF-8") from None
            raise InputError(f"{place}: {type(error).__name__}: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError):
            raise InputError(f"{file} is not Python source; save it as UTF-8 text") from None

    def definitions(self) -> dict[str, ast.AST]:
        """By name, what the file defines at its top level, in the order of its module's dict."""
        found: dict[str, ast.AST] = {}
        for node in _top_level(self.tree.body):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                found[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                found |= {target.id: node.value for target in targets if isinstance(target, ast.Name)}
        return found

    def imported_modules(self) -> set[str]:
        """Every word of every name that the file imports."""
        names = [node.name for node in ast.walk(self.tree) if isinstance(node, ast.alias)]
        names += [node.module or "" for node in ast.walk(self.tree) if isinstance(node, ast.ImportFrom)]
        return {word for name in names for word in name.split(".")}


def the_player_in(file: Path) -> str:
    """Return the name of the player that a bare FILE.py stands for."""
    if not os.path.isfile(file):  # noqa: PTH113 (false for any impossible path)
        raise InputError(f"there is no file {file}")
    found = candidates([Source.read(file)])
    if len(found) != 1:
        could_be = f"it could be {', '.join(one.name for one in found)}" if found else "none was found there"
        raise InputError(f"name the function or class too, as {file}:Name; {could_be}")
    return found[0].name


def candidates(sources: Sequence[Source]) -> list[Candidate]:
    """Return what is most likely to be the player in these files. More than one means that it is ambiguous."""
    by_file = {source.file: _candidates_in(source) for source in sources}
    with_player = [source for source in sources if any(one.is_sure for one in by_file[source.file])]
    helpers = {name for source in with_player for name in source.imported_modules() - {source.file.stem}}
    every = [one for found in by_file.values() for one in found]
    outer = [one for one in every if one.file.stem not in helpers] or every
    for group in (outer, every):
        if named := [one for one in group if one.name == PREFERRED and one.is_sure]:
            return named
    sure_files = {one.file for one in outer if one.is_sure}
    return [one for one in outer if one.file in sure_files] or outer


def are_kaggles(parameters: Sequence[str]) -> bool:
    """Whether parameters are named as in `agent(obs, config)`."""
    names = [name.lower().lstrip("_") for name in parameters]
    return len(names) == 2 and names[0].startswith("obs") and names[1].startswith(("conf", "cfg"))


def _candidates_in(source: Source) -> list[Candidate]:
    definitions = source.definitions()
    functions = {name: node for name in definitions if (node := _function(name, definitions))}
    classes = [name for name in definitions if _has_act(name, definitions)]
    last = list(functions)[-1] if functions else None  # Kaggle calls the last function of a file

    def parameters(name: str) -> list[str]:
        return [argument.arg for argument in (*functions[name].args.posonlyargs, *functions[name].args.args)]

    def required(name: str) -> int:
        return len(parameters(name)) - len(functions[name].args.defaults)

    def uses(user: str, used: str) -> bool:
        names = (node.id for node in ast.walk(definitions[user]) if isinstance(node, ast.Name))
        return user != used and used in names

    kaggles = [name for name in functions if are_kaggles(parameters(name))]
    if PREFERRED in definitions and not isinstance(definitions[PREFERRED], ast.Constant):
        is_helper = PREFERRED in functions and required(PREFERRED) != 1  # such as play(board, column)
        if not is_helper or PREFERRED in kaggles:
            return [Candidate(source.file, PREFERRED, is_sure=True)]
    if last in kaggles:
        return [Candidate(source.file, last, is_sure=True)]

    objects = [name for name in definitions if _class_of(definitions[name]) in classes]
    classes = [name for name in classes if not any(uses(other, name) for other in (*objects, *classes))]
    sure = [*objects, *classes, *kaggles, *(name for name in functions if parameters(name)[:1] == ["boards"])]
    sure = [name for name in sure if name not in functions or name in kaggles or required(name) <= 1]
    unsure = [name for name in functions if required(name) == 1 or (name == last and required(name) == 2)]
    unsure = [name for name in unsure if name not in sure and parameters(name)[0] != "input_shape"]
    unsure = [name for name in unsure if not any(uses(other, name) for other in (*sure, *unsure))]
    if sure:
        unsure = [name for name in unsure if any(uses(name, other) for other in sure)]
    public = [name for name in definitions if name in (*sure, *unsure) and not name.startswith("_")]
    return [Candidate(source.file, name, name in sure) for name in public]


def _top_level(statements: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run on import, those inside `try`, `with` and `if` included."""
    for node in statements:
        if isinstance(node, ast.If) and "__main__" in ast.dump(node.test):
            continue
        if isinstance(node, ast.If | ast.Try | ast.With):
            yield from _top_level(node.body)
        else:
            yield node


def _function(name: str, definitions: dict[str, ast.AST]) -> ast.FunctionDef | ast.Lambda | None:
    node = definitions[name]
    if isinstance(node, ast.Name):  # another name for something
        node = definitions.get(node.id, node)
    return node if isinstance(node, ast.FunctionDef | ast.Lambda) else None


def _has_act(name: str, definitions: dict[str, ast.AST]) -> bool:
    node = definitions.get(name)
    if not isinstance(node, ast.ClassDef):
        return False
    others = {other: value for other, value in definitions.items() if other != name}
    inherits = any(isinstance(base, ast.Name) and _has_act(base.id, others) for base in node.bases)
    return inherits or any(isinstance(member, ast.FunctionDef) and member.name == "act" for member in node.body)


def _class_of(node: ast.AST) -> str | None:
    """The `Name` of `Name(...)`."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
