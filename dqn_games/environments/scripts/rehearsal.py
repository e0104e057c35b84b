"""Plays a script briefly with random keys: to check its flags and find the way past its menus, or to suggest flags."""

import ast
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pygame

from dqn_games.environments.scripts import variables
from dqn_games.environments.scripts.env import Process
from dqn_games.environments.scripts.messages import Fault, Frame, Menu, Start
from dqn_games.environments.scripts.source import Source, name_of
from dqn_games.support.errors import InputError, notice

Actions = Sequence[frozenset[int]]

_MOVES = 450  # of one try, which is half a minute of play
_ENOUGH_EPISODES, _ENOUGH_MOVES = 3, 40  # a try ends sooner when it has had both
_CONFIRMING = (pygame.K_RETURN, pygame.K_SPACE)
_QUITTING = (pygame.K_ESCAPE, pygame.K_q)
_MANY_TAPS = 25  # these take five seconds


class Play(NamedTuple):
    """This is what random keys did in a few episodes."""

    episodes: list[list[Frame]]
    faults: list[Fault]

    @property
    def frames(self) -> list[Frame]:
        return [frame for episode in self.episodes for frame in episode]

    @property
    def is_lively(self) -> bool:
        """In a menu, the score stands still and no episode ends."""
        score_changes = any(frame.score != episode[0].score for episode in self.episodes for frame in episode)
        return score_changes or any(frame.is_last for frame in self.frames)


def rehearse(source: Source, process: Process, start: Start, actions: Actions) -> tuple[Menu, float]:
    """Return the way past the menus, and the game's moves a second. Raise InputError if it cannot be learned."""
    menu, play = _past_the_menus(source, process, start, actions)
    if tap := _starting_tap(process, start._replace(menu=menu), actions):
        menu, play = tap, _play(process, start._replace(menu=tap), actions)
    start = start._replace(menu=menu)
    _refuse_unread_keys(source, process, start, actions)
    if menu.least_taps:
        keys = " and ".join(map(name_of, menu.keys))
        notice(f"{source.path} seems to wait at its start, so each episode begins by tapping {keys}.")
    problem = play.frames[-1].over_problem
    if all(frame.over_problem for frame in play.frames) and not _may_come_later(start.over, problem, source):
        raise InputError(f"the ending `{start.over}` cannot be read in any frame: {problem}")
    again = _play(process, start, actions, most_moves=_ENOUGH_MOVES)
    if any(_shown(first) != _shown(second) for first, second in zip(play.frames, again.frames, strict=False)):
        notice(f"{source.path} does not repeat from its seed, so a picture or a resume may show another game.")
    if not play.is_lively:
        notice(
            f"The score `{start.score}` did not change in {len(play.frames)} random moves, and no episode ended. "
            "An agent learns only if one of those happens now and then."
        )
    lengths = [frame.seconds for episode in play.episodes for frame in episode[1:]]
    return menu, 1 / max(statistics.median(lengths), 0.001)


def _past_the_menus(source: Source, process: Process, start: Start, actions: Actions) -> tuple[Menu, Play]:
    """Try one way after another, until the keys do something, and the score changes or an episode ends."""
    responsive: list[tuple[Menu, Play]] = []
    menu_faults: list[Fault] = []
    has_begun = False
    for menu in _menus(source, actions):
        if has_begun and not menu.least_taps:
            continue
        play = _play(process, start._replace(menu=menu), actions)
        if play.faults and play.faults[0].is_in_menu:
            menu_faults.append(play.faults[0])
            continue
        if len(play.faults) == len(play.episodes) or any(fault.is_hang for fault in play.faults):
            if not has_begun:
                raise InputError(play.faults[-1].cause)
            continue
        has_begun = True
        if _keys_matter(process, start._replace(menu=menu), play):
            if play.is_lively:
                return menu, play
            responsive.append((menu, play))
    if responsive:
        return responsive[0]

    cause = "none of the keys changes anything" if has_begun else menu_faults[0].cause
    if source.reads_mouse:
        cause += ". It may be waiting for the mouse, and only keys can be pressed"
    elif has_begun and source.keys:
        cause += f"; it reads {','.join(map(name_of, source.keys))}"
    raise InputError(cause)


def _refuse_unread_keys(source: Source, process: Process, start: Start, actions: Actions) -> None:
    """A key is refused if the script does not name it, and it also changes nothing in play."""
    if not source.keys:  # it reads its keys in some other way
        return
    for key in sorted(frozenset().union(*actions) - set(source.keys)):
        play = _play(process, start, [frozenset([key])], _MOVES // 3)
        if not _keys_matter(process, start, play):
            raise InputError(f"the key {name_of(key)} changes nothing; it reads {','.join(map(name_of, source.keys))}")


def _starting_tap(process: Process, start: Start, actions: Actions) -> Menu | None:
    """A game may stand still until one of the agent's keys starts it. An agent could learn to wait there for ever."""

    def runs_by_itself(menu: Menu) -> bool:
        return _play(process, start._replace(menu=menu), actions[:1], _MOVES // 3).is_lively

    if start.menu.least_taps or runs_by_itself(start.menu):
        return None
    keys = dict.fromkeys(key for action in actions for key in sorted(action))
    return next(filter(runs_by_itself, (Menu((key,), least_taps=1) for key in keys)), None)


def _menus(source: Source, actions: Actions) -> Iterator[Menu]:
    """Yield the ways that may lead past a menu, the likeliest first."""
    playing = [key for action in actions for key in sorted(action)]
    confirming = [key for key in _CONFIRMING if key in source.keys]
    others = [key for key in source.keys if key not in _QUITTING]
    keys = tuple(dict.fromkeys([*confirming, *playing, *others])) or _CONFIRMING
    yield from (Menu((key,)) for key in keys)
    yield Menu(keys)
    # The score may be readable in a menu already. Random play has tried the agent's own keys there.
    not_playing = tuple(key for key in dict.fromkeys([*keys, *_CONFIRMING]) if key not in playing)
    yield from (Menu((key,), least_taps=1) for key in not_playing)
    yield from (Menu(some, _MANY_TAPS) for some in (_CONFIRMING, not_playing) if some)


def _play(process: Process, start: Start, actions: Actions, most_moves: int = _MOVES) -> Play:
    play, rng = Play([], []), np.random.default_rng(0)
    for seed in range(_ENOUGH_MOVES):
        moves_left = most_moves - len(play.frames)
        has_enough = seed >= _ENOUGH_EPISODES and (len(play.frames) >= _ENOUGH_MOVES or len(play.faults) == seed)
        if has_enough or moves_left <= 1:
            break
        frames: list[Frame] = []
        action, reply = actions[0], process.start(start._replace(seed=seed))
        while isinstance(reply, Frame):
            frames.append(reply)
            if reply.is_last or len(frames) >= moves_left:
                break
            if rng.random() < 0.5:  # a key that stays down for a while leads further
                action = actions[int(rng.integers(len(actions)))]
            reply = process.ask(action)
        play.episodes.append(frames)
        if isinstance(reply, Fault):
            play.faults.append(reply)
            if reply.is_in_menu or reply.is_hang:
                break
    return play


def _keys_matter(process: Process, start: Start, play: Play) -> bool:
    """Play the same episodes with no key, until one of them goes differently."""
    for seed, episode in enumerate(play.episodes):
        for move, frame in enumerate(episode):
            reply = process.ask(frozenset()) if move else process.start(start._replace(seed=seed))
            if isinstance(reply, Fault) or _shown(reply) != _shown(frame):
                return True
    return False


def _shown(frame: Frame) -> tuple[bytes, float, bool]:
    return frame.picture.tobytes(), frame.score, frame.is_last


def _may_come_later(expression: str, problem: str, source: Source) -> bool:
    """An expression may need a variable that the script makes only at an ending which random keys did not reach."""
    nodes = list(ast.walk(variables.parsed(expression, "the ending")))
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    names += [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    missing = [name for name in names if f"'{name}'" in problem]
    return bool(missing) and set(missing) <= source.lasting_names


# Suggestions. These are guesses, so they are only ever shown.

_SCORE_WORDS = r"score|point|punt|punkt|coin|kill|eaten|caught|passed|hits|lines|length|distance"
_NOT_THE_SCORE = r"high|best|record|max|top_|last|^old|font|text|_[xy]$|pos$|timer|start"
_ENDED_WORDS = r"over|dead|died|crash|lost|lose|done|end|finish|close|collid|quit|exit|won"
_GOING_WORDS = r"run|alive|active|play|going"
_PLAYING_WORDS = r"^(play|game$|run)"
_LIVES_WORDS = r"lives|life|health|hp$"
_MOST_LISTED = 6


def suggest(source: Source, process: Process, start: Start) -> dict[str, list[str]]:
    """Return the keys that the script reads, and the expressions that look like a score or an ending, best first."""
    keys = [key for key in source.keys if key not in _QUITTING] or source.keys
    actions = [frozenset(), *(frozenset([key]) for key in keys or _CONFIRMING)]
    start = start._replace(score="0", over="", lists_variables=True)
    plays = [_play(process, start, actions), _play(process, start._replace(menu=Menu(_CONFIRMING, 1)), actions[:1])]
    if not any(play.frames for play in plays):
        raise InputError(plays[0].faults[0].cause)

    histories: dict[str, list[object]] = {}
    for frame in [frame for play in plays for frame in play.frames]:
        for name, value in frame.variables.items():
            histories.setdefault(name, []).append(value)
    histories = {name: values for name, values in histories.items() if not name.rpartition(".")[2].isupper()}
    scores = sorted((-rank, len(name), name) for name in histories if (rank := _score_rank(name, histories[name])))
    endings = sorted(ending for name, values in histories.items() for ending in _endings(name, values))
    return {
        "keys": [name_of(key) for key in keys],
        "score": [name for *_, name in scores[:_MOST_LISTED]],
        "over": [expression for *_, expression in endings[:_MOST_LISTED]],
    }


def _score_rank(name: str, values: list[object]) -> int:
    """A score has a name like one, or is a whole number that starts at 0 and seldom changes. Return 0 for others."""
    numbers = [value for value in values if isinstance(value, float)]
    if not numbers:
        return 0
    changes = [after - before for before, after in itertools.pairwise(numbers) if after != before]
    rises = sum(change > 0 for change in changes)
    only_rises = all(after >= before or after == 0 for before, after in itertools.pairwise(numbers))
    counts = numbers[0] == 0 and only_rises and all(number.is_integer() for number in numbers)
    is_named = _has(name, _SCORE_WORDS)
    if not (is_named or counts) or _has(name, _NOT_THE_SCORE):
        return 0
    return 1 + 4 * is_named + (rises > 0) + (len(changes) < len(numbers) / 5)


def _endings(name: str, values: list[object]) -> Iterator[tuple[int, int, str]]:
    """Yield the endings that a variable may show, each after numbers that sort the likeliest first."""
    never_changes = len(set(values)) == 1
    if isinstance(values[0], bool):
        if _has(name, _ENDED_WORDS):
            yield never_changes, 0, name
        elif _has(name, _GOING_WORDS):
            yield never_changes, 2, f"not {name}"
    elif isinstance(values[0], float) and _has(name, _LIVES_WORDS):
        yield never_changes, 1, f"{name} <= 0"
    elif isinstance(values[0], str) and _has(name, "state|mode|scene|screen|status|phase"):
        texts = [str(value) for value in dict.fromkeys(values)]
        yield from ((False, 0, f"{name} != {text!r}") for text in texts if _has(text, _PLAYING_WORDS))
        yield from ((False, 1, f"{name} == {text!r}") for text in texts if _has(text, _ENDED_WORDS))


def _has(name: str, words: str) -> bool:
    return re.search(words, name.rpartition(".")[2], re.IGNORECASE) is not None
