"""Plays an environment's episodes on its copies, so that a position can be stored, stepped again and drawn.

An environment cannot take a move back. So a position is only a bookmark in an episode, and an episode is its seed and
its actions. To return to an earlier position, the episode is played again from its start.
"""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dqn_games.environments.actions import Actions
from dqn_games.environments.copies import Copy, Factory, Pool, RemoteCopy
from dqn_games.environments.infos import Numbers, numbers_in
from dqn_games.environments.processes import Worker
from dqn_games.environments.spaces import Observations
from dqn_games.games.game import RandomEpisode
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError


class Episode:
    """An episode borrows a copy of the environment until it ends or is dropped."""

    __slots__ = ("actions", "copy", "last_info", "pool", "seed")

    def __init__(self, seed: int, pool: Pool, copy: Copy | RemoteCopy) -> None:
        self.seed, self.pool = seed, pool
        self.copy: Copy | RemoteCopy | None = copy
        self.actions: list[int] = []
        self.last_info: Numbers = {}  # the numbers in its last `info`, once it is over

    def after(self, outcome: "Outcome") -> "Bookmark":
        """Return the position that the latest action has led to, and end the episode if that is its last."""
        if outcome.last_info is not None:
            self.last_info = outcome.last_info
            self.release()
        return Bookmark(self, len(self.actions))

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

    def is_where_its_copy_is(self) -> bool:
        """Return False if this position was stepped before, or if its copy has played another game since."""
        copy = self.episode.copy
        return copy is not None and self.length == len(self.episode.actions) and copy.is_in_its_episode()


class Outcome(NamedTuple):
    """This is what a reset or a step gives in one game."""

    numbers: Array  # of the observation
    allowed: Array | None  # bool [actions], where the environment gave a mask
    lives: int  # those left in an Atari game, and otherwise 0
    reward: float = 0.0
    done: bool = False
    truncated: bool = False
    last_info: Numbers | None = None  # only at the end


StepResult = tuple[Bookmark, Outcome]


class _Order(NamedTuple):
    """An order tells a worker to call one of its stepper's methods for one of its copies."""

    pool_number: int
    copy_number: int
    method: str
    arguments: tuple[Any, ...]


class _Painter(NamedTuple):
    """A painter is a copy that has followed the episode of this seed through these actions, and so can render it."""

    copy: Copy
    seed: int
    actions: list[int]


@dataclass(frozen=True)
class Stepper:
    """A stepper resets and steps games. Call its methods inside `Factory.run`."""

    factory: Factory
    numbering: Actions
    observations: Observations
    hold: int  # the environment's steps in one move
    step_limit: int  # an episode is cut short after so many of the environment's steps

    # One game

    def reset(self, seed: int) -> StepResult:
        pool = self.factory.pool()
        copy = pool.take()
        episode = Episode(seed, pool, copy)
        if isinstance(copy, RemoteCopy):
            [outcome] = self._in_workers("reset_copy", [(copy, seed, self.step_limit)])
            return Bookmark(episode, 0), outcome
        if copy.takes_turns:
            pool.latest = _Painter(copy, seed, episode.actions)
        return Bookmark(episode, 0), self.reset_copy(copy, seed, self.step_limit)

    def step(self, bookmark: Bookmark, action: int, move: Any) -> StepResult:
        """Make a move. `move` is what the environment takes for `action`."""
        episode = bookmark.episode
        if not bookmark.is_where_its_copy_is():
            episode.release()
            replayed, _ = self.replay(episode.seed, bookmark.actions)
            episode = replayed.episode
        copy, is_last = episode.copy, self._is_at_last_move(episode)
        assert copy is not None
        episode.actions.append(action)
        if isinstance(copy, RemoteCopy):
            [outcome] = self._in_workers("step_copy", [(copy, move, is_last)])
        else:
            outcome = self.step_copy(copy, move, is_last)
        return episode.after(outcome), outcome

    def replay(self, seed: int, actions: Sequence[int]) -> StepResult:
        """An environment that ignores its seed may end sooner this time, or forbid a move. Then it starts again."""
        bookmark, outcome = self.reset(seed)
        for action in actions:
            if outcome.allowed is not None and not outcome.allowed[action]:
                return self.reset(seed)
            bookmark, outcome = self.step(bookmark, action, self.numbering.move_of(action))
            if outcome.done or outcome.truncated:
                return self.reset(seed)
        return bookmark, outcome

    def random_action(self, outcome: Outcome, draw: float) -> int:
        """Return the legal action that a `draw` from 0 to 1 picks."""
        legal = range(self.numbering.count) if outcome.allowed is None else outcome.allowed.nonzero()[0]
        return int(legal[int(draw * len(legal))])

    def random_episode(self, seed: int, most_moves: int, rng: Rng) -> RandomEpisode:
        """Play one episode with random legal moves, and give its copy back."""
        bookmark, outcome = self.reset(seed)
        rewards, choices = [], 0
        for draw in rng.random(most_moves).tolist():
            action = self.random_action(outcome, draw)
            choices += self.numbering.count if outcome.allowed is None else int(np.count_nonzero(outcome.allowed))
            bookmark, outcome = self.step(bookmark, action, self.numbering.move_of(action))
            rewards.append(outcome.reward)
            if outcome.done or outcome.truncated:
                break
        bookmark.episode.release()
        require_finite(self.observations.boards([outcome.numbers]), np.float32(sum(rewards)))
        return RandomEpisode(np.array(rewards), choices, outcome.done)

    def _is_at_last_move(self, episode: Episode) -> bool:
        return (len(episode.actions) + 1) * self.hold >= self.step_limit

    # Many games. Workers do their shares at the same time. Each game gets the copy that it would get without them.

    def reset_all(self, seeds: Sequence[int]) -> list[StepResult]:
        pool = self.factory.pool()
        if not pool.workers:
            return [self.reset(seed) for seed in seeds]
        episodes = [Episode(seed, pool, pool.take()) for seed in seeds]
        outcomes = self._in_workers("reset_copy", [(one.copy, one.seed, self.step_limit) for one in episodes])
        return [(Bookmark(episode, 0), outcome) for episode, outcome in zip(episodes, outcomes, strict=True)]

    def step_all(self, bookmarks: Sequence[Bookmark], actions: Array) -> list[StepResult]:
        moves = self.numbering.for_environment(actions)
        if not self.factory.pool().workers:
            return list(map(self.step, bookmarks, actions.tolist(), moves))
        jobs = {}
        for row, bookmark in enumerate(bookmarks):
            episode = bookmark.episode
            if bookmark.is_where_its_copy_is():
                jobs[row] = episode.copy, moves[row], self._is_at_last_move(episode)
                episode.actions.append(int(actions[row]))
        outcomes = dict(zip(jobs, self._in_workers("step_copy", list(jobs.values())), strict=True))
        results = []
        for row, bookmark in enumerate(bookmarks):
            if row in outcomes:
                results.append((bookmark.episode.after(outcomes[row]), outcomes[row]))
            else:  # it must be replayed first
                results.append(self.step(bookmark, int(actions[row]), moves[row]))
        return results

    def _in_workers(self, method: str, jobs: Sequence[tuple[Any, ...]]) -> list[Outcome]:
        """Each job is a copy, and then the method's other arguments. A copy that is in this process is called here."""
        orders: dict[Worker, list[_Order]] = {}
        for copy, *arguments in jobs:
            if isinstance(copy, RemoteCopy):
                order = _Order(copy.pool_number, copy.number, method, tuple(arguments))
                orders.setdefault(copy.worker, []).append(order)
                copy.worker.user = copy.number
        for worker, its_orders in orders.items():
            worker.ask(its_orders)
        answers = {worker: iter(worker.answer()) for worker in orders}

        outcomes = []
        for copy, *arguments in jobs:
            is_remote = isinstance(copy, RemoteCopy)
            outcomes.append(next(answers[copy.worker]) if is_remote else getattr(self, method)(copy, *arguments))
        self.factory.supply.has_masks |= any(outcome.allowed is not None for outcome in outcomes)
        return outcomes

    # What happens in the process that has the copy

    def reset_copy(self, copy: Copy, seed: int, step_limit: int) -> Outcome:
        copy.set_time_limit(step_limit)
        observation, info = copy.reset(seed)
        numbers = self.observations.numbers(observation)
        return Outcome(numbers, allowed_actions(copy, self.numbering, observation, info), copy.lives())

    def step_copy(self, copy: Copy, move: Any, is_last: bool) -> Outcome:
        observation, reward, done, cut, info = copy.step(move)
        cut = bool(cut or is_last) and not done
        numbers = self.observations.numbers(observation)
        allowed = None if done else allowed_actions(copy, self.numbering, observation, info, cut)
        last_info = numbers_in(info) if done or cut else None
        return Outcome(numbers, allowed, copy.lives(), reward_number(reward), bool(done), cut, last_info)

    # Pictures

    def render(self, bookmark: Bookmark, board: Array | None, tries_another: bool) -> Any:
        """Return the picture of a position. If its `board` is given, check that the picture shows that board.

        A copy of its own follows the episode, since rendering is chosen when a copy is made. If there can be only one,
        and that is at this position, it draws where it is.
        """
        pool, seed, actions = bookmark.episode.pool, bookmark.episode.seed, bookmark.actions
        render_mode = None if board is None else "rgb_array"  # a pixel agent's copies all give their frame
        painter: _Painter | None = pool.painter
        if painter and painter.copy.is_outdated():
            painter = None
        copy = painter.copy if painter else self.factory.make(render_mode, tries_another)
        latest: _Painter | None = pool.latest
        if copy.takes_turns and latest and latest.copy.is_in_its_episode() and latest[1:] == (seed, actions):
            latest.copy.render_mode = copy.render_mode
            return latest.copy.render()

        copy.set_time_limit(self.step_limit)
        is_on_the_way = painter and painter.seed == seed and painter.actions == actions[: len(painter.actions)]
        if painter and is_on_the_way and copy.is_in_its_episode():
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


class Host:
    """A host keeps the copies in one worker's process, and carries out the orders for them."""

    def __init__(self, stepper: Stepper, has_many: bool) -> None:
        self._stepper, self._has_many = replace(stepper, factory=stepper.factory.with_new_pool()), has_many
        self._stepper.factory.uses_random = True  # to find that out, `Factory.run` would repeat the orders
        self._pool_number = -1
        self._copies: dict[int, Copy] = {}

    def __call__(self, orders: list[_Order]) -> list[Outcome]:
        factory = self._stepper.factory
        factory.supply.has_many = self._has_many
        return factory.run(lambda: [self._carry_out(order) for order in orders])

    def _carry_out(self, order: _Order) -> Outcome:
        if order.pool_number != self._pool_number:  # the last pool has gone, so its copies are closed
            self._pool_number, self._copies = order.pool_number, {}
        if order.copy_number not in self._copies:
            self._copies[order.copy_number] = self._stepper.factory.make()
        outcome: Outcome = getattr(self._stepper, order.method)(self._copies[order.copy_number], *order.arguments)
        return outcome


def allowed_actions(copy: Copy, numbering: Actions, observation: Any, info: Any, is_cut: bool = False) -> Array | None:
    """Return the actions that the masks allow in a position where the episode has not terminated."""
    allowed = copy.allowed(numbering, observation, info)
    if allowed is None:
        return None
    copy.factory.supply.has_masks = True
    if np.count_nonzero(allowed):
        return allowed
    if is_cut:  # no move follows, so many environments clear their mask here
        return None
    raise InputError(
        "its action mask forbids every action, though the episode goes on. "
        "End the episode there, or add an action that passes. A mask holds 1 for an action that is allowed"
    )


def reward_number(reward: Any) -> float:
    """A reward that was worked out from an observation is often an array of one number."""
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        advice = "; add up its parts with gymnasium.wrappers.TransformReward" if isinstance(reward, np.ndarray) else ""
        raise InputError(f"a reward must be one number, not {reprlib.repr(reward)}{advice}") from None


def require_finite(*arrays: Any) -> None:
    """Refuse boards or rewards that hold NaN or infinity. Whole numbers, such as frames, need no look."""
    for array in arrays:
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError("an observation or a reward is not finite")
