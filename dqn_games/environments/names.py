"""Says how an environment is named. This file loads without Gymnasium, which is an optional extra.

After `gym:` comes ENV_ID, MODULE:ENV_ID or FILE.py:Name, and after `pygame:` comes FILE.py.
Keyword arguments may follow in brackets.
"""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dqn_games.games.game import plain_name
from dqn_games.own import user_code
from dqn_games.own.checksums import checksum
from dqn_games.own.sources import with_helpers, words_in
from dqn_games.support.errors import InputError, flag

PREFIX = "gym:"
SCRIPT_PREFIX = "pygame:"
SCRIPT_FLAGS = ("keys", "score", "over")
FROM_PYTHON = "<python>:"  # stands in a file's place, for an environment that was handed to one of our functions

# A folder's name may hold brackets too, so those before ".py:" are part of the path.
_NAME_AND_BRACKETS = re.compile(r"((?:.*?\.py:)?[^(]*)(.*)", re.DOTALL | re.IGNORECASE)
_LONGEST_BRACKETS = 60  # characters of the arguments, in a game's name
_WORDS_OF_A_CLASS = {"legal_moves", "action_space", "gymnasium", "gym", "Env", "state_of"}


def split_brackets(text: str) -> tuple[str, str]:
    """Return the name itself, and its arguments with their brackets. The second is empty if there are no brackets."""
    match = _NAME_AND_BRACKETS.fullmatch(text)
    assert match
    name, brackets = match[1].strip(), match[2].strip()
    is_only_a_file = text.lower().endswith(".py")
    is_inside_arguments = re.match(r"[^(]*\(\s*\w+\s*=\s*['\"]", name)  # as in ENV_ID(level='maps.py:First')
    if is_inside_arguments:
        name, bracket, rest = text.partition("(")
        return name.strip(), bracket + rest
    return (text, "") if is_only_a_file else (name, brackets)


def arguments_in(brackets: str) -> dict[str, Any]:
    """Read keyword arguments whose values are Python's literals. Nothing in them is run."""
    if not brackets:
        return {}
    example = "as in gym:FrozenLake-v1(map_name='8x8', is_slippery=False)"
    try:
        call = ast.parse(f"make{brackets}", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise InputError(f"the arguments {brackets[:80]} cannot be read; write them as Python does, {example}")
    names = [keyword.arg for keyword in call.keywords]
    if call.args or None in names or len(set(names)) < len(names):
        raise InputError(f"give each argument once, and by its name, {example}")

    arguments = {}
    for keyword in call.keywords:
        try:
            arguments[str(keyword.arg)] = ast.literal_eval(keyword.value)
        except (ValueError, TypeError):
            raise InputError(
                f"the value of {keyword.arg} must be a number, a text in quotes, True, False, None, or a list or dict "
                f"of those, {example}"
            ) from None
    arguments.pop("render_mode", None)  # we choose this for each copy, and it is no part of the game
    return arguments


def brackets_of(arguments: Mapping[str, Any]) -> str:
    """Write arguments in one fixed way, so that equal ones give equal names."""
    written = [f"{key}={_literal(value)}" for key, value in sorted(arguments.items())]
    return f"({', '.join(written)})" if written else ""


def _literal(value: Any) -> str:
    """`repr` alone would write a set in another order in each process, and infinity as a word."""
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(_literal, value))) + "}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return repr(value).replace("inf", "1e999") if isinstance(value, float) else repr(value)


def is_users_code(gym_id: str) -> bool:
    """Return whether making this environment runs code that only the user may name."""
    name, _ = split_brackets(gym_id)
    return ":" in name


def title_of(gym_id: str) -> str:
    """Return the game's name. An environment in a file is known by its own name, so the file may move or be renamed."""
    name, brackets = split_brackets(gym_id)
    halves = user_code.split_name(name)
    title = plain_name(PREFIX + (halves[1] if halves else name.removeprefix(FROM_PYTHON)))
    if len(brackets) > _LONGEST_BRACKETS:
        return f"{title}{brackets[:_LONGEST_BRACKETS]}... {checksum(brackets)})"
    return title + brackets


def split_script(text: str) -> tuple[str, str]:
    """Return the file and the brackets of what follows `pygame:`."""
    match = re.fullmatch(r"(.*?\.pyw?)\s*(\(.*\))", text.strip(), re.DOTALL | re.IGNORECASE)
    return (match[1], match[2]) if match else (text.strip(), "")


def script_title(file_name: str) -> str:
    return plain_name(SCRIPT_PREFIX + Path(file_name).stem)


def refuse_a_script(text: str) -> None:
    """Refuse FILE.py or FILE.py:Name if that is a pygame script. Importing it would start its loop."""
    name, _ = split_brackets(text)
    path, _ = user_code.split_name(name) or user_code.split_name(f"{name}:") or (None, "")
    try:
        words = {word for tree in with_helpers(path).values() for word in words_in(tree)} if path else set()
    except InputError:  # importing it will give the same message
        return
    shows_frames = "display" in words and bool(words & {"flip", "update"})
    if shows_frames and "set_mode" in words and not words & _WORDS_OF_A_CLASS:
        raise InputError(f"{path} is a pygame script, so name it as {flag('game')} {SCRIPT_PREFIX}{path}")
