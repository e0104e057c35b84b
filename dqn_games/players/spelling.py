"""The one place where an AGENT's text is taken apart. Nothing is run. A folder or file of the very name always wins."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from dqn_games.own.user_code import split_name
from dqn_games.players import baselines
from dqn_games.players.folders import is_folder, is_run, is_shipped
from dqn_games.support.errors import InputError
from dqn_games.support.files import expand_home

_SEARCH = re.compile(r"(.+)@\s*([0-9][0-9_]{0,17})\s*", re.DOTALL)


class Spelling(NamedTuple):
    """The parts of an AGENT."""

    text: str  # all of it
    base: str  # a baseline, stored weights, or a player's file
    player: tuple[Path, str] | None = None  # the halves of FILE.py:Name; a bare FILE.py has an empty name
    network: str | None = None  # the FILE.py:function of RUN+FILE.py:function
    search: int | None = None  # the N of AGENT@N


def spelling(agent: str | os.PathLike[str]) -> Spelling:
    text = base = os.fsdecode(agent)
    if not isinstance(agent, str) and baselines.is_baseline(text, None) and is_run(text):
        text = base = f"./{text}"  # Path("./random") has lost its dot, and is still a folder
    search = None
    if not is_folder(text) and (match := _SEARCH.fullmatch(text)):
        base, search = match[1], int(match[2].replace("_", ""))
    if is_run(base):
        return Spelling(text, base, search=search)
    player = _player_file(base)
    if player and not _is_file(player):
        for plus in re.finditer(r"\+", base):
            run, network = base[: plus.start()], base[plus.end() :]
            if is_run(run) or _is_file(_player_file(network)):
                if not split_name(network):
                    raise InputError(f"name the network's function too: {base}:Name")
                return Spelling(text, run, network=network, search=search)
    return Spelling(text, base, player=player, search=search)


def split_label(text: str) -> tuple[str, str]:
    """Return the two halves of NAME=AGENT. Any other text, such as the run `lr=0.1:best`, is its own name."""
    if "=" not in text or _exists(text):
        return text, text
    splits = [(text[: sign.start()].strip(), text[sign.end() :]) for sign in re.finditer("=", text)]
    splits = [(name, agent) for name, agent in splits if name and agent]
    found = [(name, agent) for name, agent in splits if _exists(agent)]
    return (found or splits or [(text, text)])[0]


def imports_code(text: str) -> bool:
    """Whether opening this AGENT could run a user's file, even one that is not on disk now."""
    is_bare_file = re.search(r"\.py\s*(@[\s0-9_]*)?$", text.lower()) and not is_folder(text)
    return ".py:" in text.lower() or bool(is_bare_file)


def _exists(text: str) -> bool:
    try:
        spelt = spelling(text)
    except InputError:
        return False
    if spelt.player:
        return _is_file(spelt.player)
    is_stored = is_run(spelt.base) or is_folder(spelt.base) or is_shipped(spelt.base)
    return is_stored or baselines.is_baseline(spelt.base, None)


def _player_file(text: str) -> tuple[Path, str] | None:
    if text.strip().lower().endswith(".py") and not is_folder(text):
        return Path(expand_home(text.strip())), ""
    return split_name(text)


def _is_file(halves: tuple[Path, str] | None) -> bool:
    return bool(halves and os.path.isfile(halves[0]))  # noqa: PTH113 (false for any impossible path)
