"""Takes an AGENT's text apart, and runs nothing. A folder or file of the very name always wins."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from dqn_games.players.folders import is_folder, is_run
from dqn_games.support.errors import InputError
from dqn_games.support.user_code import split_name

_SEARCH = re.compile(r"(.+)@\s*([0-9][0-9_]{0,17})\s*", re.DOTALL)


class Spelling(NamedTuple):
    base: str  # a baseline, stored weights, or FILE.py:Name
    player: tuple[Path, str] | None = None  # the halves of FILE.py:Name
    network: str | None = None  # the FILE.py:function of RUN+FILE.py:function
    search: int | None = None  # the N of AGENT@N


def spelling(text: str) -> Spelling:
    search = None
    if not is_folder(text) and (match := _SEARCH.fullmatch(text)):
        text, search = match[1], int(match[2].replace("_", ""))
    if is_run(text):
        return Spelling(text, search=search)
    if text.strip().lower().endswith(".py") and not is_folder(text):
        raise InputError(f"name the function or class too: {text}:Name")
    if not (halves := split_name(text)):
        return Spelling(text, search=search)
    if not _is_file(text):
        for plus in re.finditer(r"\+", text):
            run, network = text[: plus.start()], text[plus.end() :]
            if is_run(run) or _is_file(network):
                return Spelling(run, network=network, search=search)
    return Spelling(text, player=halves, search=search)


def imports_code(text: str) -> bool:
    """Whether opening this AGENT could run a user's file, whatever is on disk now."""
    return ".py:" in text.lower()


def _is_file(text: str) -> bool:
    return bool((halves := split_name(text)) and os.path.isfile(halves[0]))  # noqa: PTH113 (as in `is_folder`)
