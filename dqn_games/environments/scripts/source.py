"""Reads a script's files without running them, and reads the names of keys."""

import ast
import os
from pathlib import Path

import pygame

from dqn_games.own.checksums import checksum
from dqn_games.own.sources import with_helpers, words_in
from dqn_games.support.errors import InputError, unknown

_CODES: dict[str, int] = {
    name[2:].lower(): code for name, code in vars(pygame).items() if name.startswith("K_") and code
}
_NAMES = {code: name for name, code in reversed(_CODES.items())}
_LONGEST_LIST = 64  # of actions


class Source:
    """This is what the text of a script shows, together with that of the modules beside it that it imports."""

    def __init__(self, path: Path) -> None:
        if not os.path.isfile(path):  # noqa: PTH113 (false for any impossible path)
            raise InputError(f"there is no file {path}")
        trees = with_helpers(path)
        self.path, self.file = path, path.absolute()
        self.text = path.read_bytes()
        self.checksums = {file.name: checksum(ast.dump(tree)) for file, tree in trees.items()}
        self.words = dict.fromkeys(word for tree in trees.values() for word in words_in(tree))
        self.lasting_names = {name for tree in trees.values() for name in _lasting_names(tree)}

    @property
    def keys(self) -> list[int]:
        """These are the keys that it names, as in `pygame.K_UP`."""
        named = [word[2:].lower() for word in self.words if word.startswith("K_")]
        return list(dict.fromkeys(_CODES[name] for name in named if name in _CODES))

    @property
    def reads_mouse(self) -> bool:
        return any(word.startswith(("MOUSE", "get_pos", "get_rel")) for word in self.words)

    @property
    def reads_held_keys(self) -> bool:
        """Without these words, a script notices only that a key goes down, and not how long it stays there."""
        return any(word in self.words for word in ("KEYUP", "get_pressed", "get_just_released", "set_repeat"))


def _lasting_names(code: ast.AST, locals_last: bool = True) -> set[str]:
    """Return the variables and attributes that may exist as a frame ends. The locals of a brief function never do."""
    names = set()
    for node in ast.iter_child_nodes(code):
        match node:
            case ast.Global(names=declared):
                names |= set(declared)
            case ast.Attribute(attr=name, ctx=ast.Store()) | ast.ClassDef(name=name):
                names.add(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) if locals_last:
                names.add(name)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            has_loop = any(isinstance(inner, ast.While) for inner in ast.walk(node))
            names |= _lasting_names(node, has_loop or "display" in words_in(node))
        else:
            names |= _lasting_names(node, locals_last)
    return names


def actions_in(text: str) -> list[frozenset[int]]:
    """Read a list such as "left,right,left+space". Return the keys of each action, after the action with none."""
    actions: list[frozenset[int]] = [frozenset()]
    for words in filter(str.strip, text.split(",")):
        action = frozenset(_key_code(word) for word in words.split("+"))
        if action in actions:
            raise InputError(f"the keys list {name_of(action)} twice")
        actions.append(action)
    if len(actions) > _LONGEST_LIST:
        raise InputError(f"the keys list {len(actions) - 1} actions, and {_LONGEST_LIST - 1} is the most")
    return actions


def _key_code(word: str) -> int:
    """A key has two names in pygame: that of its constant, such as K_LSHIFT, and one for people, "left shift"."""
    for_people = {pygame.key.name(code, use_compat=True): code for code in _NAMES}
    codes = {**for_people, **_CODES, "enter": pygame.K_RETURN}
    name = word.strip().lower().removeprefix("pygame.").removeprefix("k_")
    if name in codes and name:
        return codes[name]
    if all(part in codes for part in name.split()) and name:
        raise InputError(f"put commas between the keys: {','.join(name.split())}")
    error = unknown("key", word.strip(), codes)
    hint = "" if "did you mean" in str(error) else "; pygame's names are such as left, space, return, a, 1 and lshift"
    raise InputError(f"unknown key '{word.strip()[:80]}'{hint}") if hint else error


def name_of(keys: frozenset[int] | int) -> str:
    """Return the name of a key, or of several that are held together."""
    return _NAMES[keys] if isinstance(keys, int) else "+".join(sorted(_NAMES[key] for key in keys))
