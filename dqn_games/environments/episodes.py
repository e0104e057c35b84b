"""Plays an environment's episodes on its copies, so that a position can be stored, stepped again and drawn.

An environment cannot take a move back. So a position is only a bookmark in an episode, and an episode is its seed and
its actions. To return to an earlier position, the episode is played again from its start.
"""

import reprlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dqn_games.environments.actions import Actions
from dqn_games.environments.copies import Copy, Factory, Pool
from dqn_games.environments.spaces import Observations
from dqn_games.games.game import RandomEpisode
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError


class Episode:
    """An episode borrows a copy of the environment until it ends or is dropped."""

    __slots__ = ("actions", "copy", "last_info", "pool", "seed")

    def __init__(self, seed: int, pool: Pool, copy: Copy) -> None:
        self.seed, self.pool = seed, pool
        self.copy: Copy | None = copy
        self.actions: list[int] = []
        self.last_info: dict[str, float] = {}  # the numbers in its last `info`, once it is over

    def release(self) -> None:
        if self.copy is not None:
            self.pool.idle.append(self.copy)
            self.copy = None

    __del__ = release


class Bookmark:
    """A bookmark is the position after `length` moves of an episode."""

    __slots__ = ("episode", "length")

    def __init__(self, episode: Episode, length: int) -> None:
        self.episode, self.length = episode, length

    @property
    def actions(self) -> list[int]:
        return self.episode.actions[: self.length]


class StepResult(NamedTuple):
    """This is what a reset or a step gives in one game."""

    bookmark: Bookmark
    numbers: Array  # of the observation
    allowed: Array | None  # bool [actions], where the environment gave a mask
    reward: float = 0.0
    done: bool = False
    truncated: bool = False


class _Painter(NamedTuple):
    """The painter is the copy that renders. It has followed the episode of this seed through these actions."""

    copy: Copy
    seed: int
    actions: list[int]


@dataclass(frozen=True)
class Stepper:
    """A stepper resets and steps one game at a time. Call its methods inside `Factory.run`."""

    factory: Factory
    numbering: Actions
    observations: Observations
    hold: int  # the environment's steps in one move
    step_limit: int  # an episode is cut short after so many of the environment's steps

    def reset(self, seed: int) -> StepResult:
        pool = self.factory.pool()
        copy = pool.take()
        copy.set_time_limit(self.step_limit)
        episode = Episode(seed, pool, copy)
        observation, info = copy.reset(seed)
        numbers = self.observations.numbers(observation)
        return StepResult(Bookmark(episode, 0), numbers, allowed_actions(copy, self.numbering, observation, info))

    def step(self, bookmark: Bookmark, action: int, move: Any) -> StepResult:
        """Make a move. `move` is what the environment takes for `action`."""
        episode = bookmark.episode
        if episode.copy is None or bookmark.length < len(episode.actions):  # this position was stepped before
            episode.release()
            episode = self.replay(episode.seed, bookmark.actions).bookmark.episode
        copy = episode.copy
        assert copy is not None
        episode.actions.append(action)
        observation, reward, done, cut, info = copy.step(move)
        length = len(episode.actions)
        cut = bool(cut or length * self.hold >= self.step_limit) and not done
        numbers = self.observations.numbers(observation)
        allowed = None if done else allowed_actions(copy, self.numbering, observation, info, cut)
        if done or cut:
            episode.last_info = _numbers_in(info)
            episode.release()
        return StepResult(Bookmark(episode, length), numbers, allowed, reward_number(reward), bool(done), cut)

    def replay(self, seed: int, actions: Sequence[int]) -> StepResult:
        """An environment that ignores its seed may end sooner this time, or forbid a move. Then it starts again."""
        result = self.reset(seed)
        for action in actions:
            if result.allowed is not None and not result.allowed[action]:
                return self.reset(seed)
            result = self.step(result.bookmark, action, self.numbering.move_of(action))
            if result.done or result.truncated:
                return self.reset(seed)
        return result

    def random_episode(self, seed: int, most_moves: int, rng: Rng) -> RandomEpisode:
        """Play one episode with random legal moves, and give its copy back."""
        result, every_action = self.reset(seed), np.arange(self.numbering.count)
        rewards, choices = [], 0
        for draw in rng.random(most_moves).tolist():
            legal = every_action if result.allowed is None else result.allowed.nonzero()[0]
            action = int(legal[int(draw * len(legal))])
            result = self.step(result.bookmark, action, self.numbering.move_of(action))
            rewards.append(result.reward)
            choices += len(legal)
            if result.done or result.truncated:
                break
        result.bookmark.episode.release()
        require_finite(self.observations.boards([result.numbers]), np.float32(sum(rewards)))
        return RandomEpisode(np.array(rewards), choices, result.done)

    def render(self, bookmark: Bookmark, board: Array | None) -> Any:
        """Return the picture of a position. If its `board` is given, check that the picture shows that board.

        A copy of its own follows the episode, since rendering is chosen when a copy is made.
        """
        pool, seed, actions = bookmark.episode.pool, bookmark.episode.seed, bookmark.actions
        painter: _Painter | None = pool.painter
        options = {} if board is None else {"render_mode": "rgb_array"}  # a pixel agent's copies all give their frame
        copy = painter.copy if painter else pool.add(**options)
        copy.set_time_limit(self.step_limit)
        if painter and painter.seed == seed and painter.actions == actions[: len(painter.actions)]:
            answer, missing = None, actions[len(painter.actions) :]
        else:
            answer, missing = copy.reset(seed), actions
        for action in missing:
            answer = copy.step(self.numbering.move_of(action))
        pool.painter = _Painter(copy, seed, actions)
        if answer and board is not None:
            [drawn] = self.observations.boards([self.observations.numbers(answer[0])])
            if not np.allclose(drawn, board, rtol=1e-3, atol=1e-3):
                raise InputError(
                    "it does not repeat from its seed, so the picture would show another game. "
                    "Take all chance from self.np_random, or use --display terminal"
                )
        return copy.render()


def allowed_actions(copy: Copy, numbering: Actions, observation: Any, info: Any, is_cut: bool = False) -> Array | None:
    """Return the actions that the masks allow in a position where the episode has not terminated."""
    allowed = copy.allowed(numbering, observation, info)
    if allowed is None:
        return None
    copy.factory.original.has_masks = True
    if np.count_nonzero(allowed):
        return allowed
    if is_cut:  # no move follows, so many environments clear their mask here
        return None
    raise InputError(
        "its action mask forbids every action, though the episode goes on. "
        "End the episode there, or add an action that passes. A mask holds 1 for an action that is allowed"
    )


def _numbers_in(info: Any) -> dict[str, float]:
    """Return the entries of an `info` that are one finite number each. True counts as 1, and False as 0."""
    numbers = {}
    for key, value in info.items() if isinstance(info, Mapping) else ():
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, int | float) and abs(value) <= sys.float_info.max:
            numbers[str(key)] = float(value)
    return numbers


def reward_number(reward: Any) -> float:
    """A reward that was worked out from an observation is often an array of one number."""
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise InputError(f"a reward must be one number, not {reprlib.repr(reward)}") from None


def require_finite(*arrays: Any) -> None:
    """Refuse boards or rewards that hold NaN or infinity. Whole numbers, such as frames, need no look."""
    for array in arrays:
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError("an observation or a reward is not finite")
