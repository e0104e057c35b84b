"""Checks a user's environment: its first move, and then that its copies can stand in for each other.

For the second, the same episodes are played several times, with the same chance and the same moves, while each layer
of wrappers is watched. They must not change when another copy plays beside them. A wrapper must not change them the
second time. An environment itself may remember earlier episodes, as one does in which each life is an episode.
"""

import contextlib
import functools
import inspect
import itertools
import pickle
import random
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar
from unittest import mock

import gymnasium
import numpy as np

from dqn_games.environments.actions import COUNTABLE, Actions, mask_method, masks_in
from dqn_games.environments.copies import Copy, Factory
from dqn_games.environments.episodes import allowed_actions, require_finite, reward_number
from dqn_games.environments.spaces import Observations
from dqn_games.own.calls import place_of
from dqn_games.support.errors import InputError

_ENOUGH_MOVES = 100  # no further episode is started after this many
_REPEATS = 10  # chance passes for shared state less than once in 4 ** 10 times
_GENERATORS = {random.Random, np.random.RandomState, np.random.Generator}

Result = TypeVar("Result")
Trace = list[Any]  # what one layer gave, call by call


def check_first_move(copy: Copy, numbering: Actions, observations: Observations | None) -> None:
    """Try one move, and name the mistakes that are common in a first environment.

    There are no `observations` for a large picture, which is checked as it is reduced.
    """

    def check_observation(observation: Any) -> None:
        if observations is not None:
            require_finite(observations.boards([observations.numbers(observation)]))

    try:
        answer = copy.reset(0)
    except TypeError as error:
        if place_of(error) is None and not all(map(_reset_takes_a_seed, copy.layers)):
            raise InputError("reset must take a seed: def reset(self, seed=None, options=None)") from None
        raise
    if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], Mapping | None)):
        raise InputError("reset must return two things: observation, info (which may be {})")
    observation, info = answer
    allowed = allowed_actions(copy, numbering, observation, info)
    check_observation(observation)

    action = 0 if allowed is None else int(allowed.argmax())
    answer = copy.step(numbering.move_of(action))
    if not (isinstance(answer, tuple | list) and len(answer) == 5):
        raise InputError("step must return five things: observation, reward, terminated, truncated, info")
    observation, reward, done, cut, info = answer
    require_finite(np.float32(reward_number(reward)))
    if not done:
        allowed_actions(copy, numbering, observation, info, cut)
    check_observation(observation)


def _reset_takes_a_seed(layer: Any) -> bool:
    try:
        inspect.signature(layer.reset).bind(seed=0, options=None)
    except TypeError:
        return False
    return True


class Sharing(NamedTuple):
    """This is what the copies of an environment have in common."""

    state: bool  # an episode changes when another copy plays beside it
    chance: bool  # a generator, which does no harm as long as they are in one process


def wrappers_fault(factory: Factory, numbering: Actions, longest: int) -> str | None:
    """Return the fault of the wrappers, if they have one. An episode is stopped after `longest` moves."""
    if len(factory.make().layers) == 1:
        return None
    experiment = _Experiment(factory, numbering, longest)
    return experiment.run(experiment.wrappers_fault)


def sharing_of(factory: Factory, numbering: Actions, longest: int) -> Sharing:
    """Play copies side by side, to find what they share."""
    experiment = _Experiment(factory, numbering, longest)
    return experiment.run(experiment.sharing)


class _Experiment:
    def __init__(self, factory: Factory, numbering: Actions, longest: int) -> None:
        self._factory, self._numbering, self._longest = factory, numbering, longest
        self._entropy = random.Random(0)
        self._first_states: dict[Any, Any] = {}  # of the generators that were seeded here
        self._forbidden_move: Any = None

    def run(self, part: Callable[[], Result]) -> Result:
        try:
            # NumPy takes the seed from here for a generator that is made without one.
            with mock.patch("numpy.random.bit_generator.randbits", self._entropy.getrandbits, create=True):
                return self._factory.run(part)
        finally:
            for generator, state in self._first_states.items():
                generator.__setstate__(state)

    def sharing(self) -> Sharing:
        shares_chance = self._draws_from_a_shared_generator()
        alone = self._play(self._new_copy())[0]
        return Sharing(self._is_changed_by_company(alone), shares_chance)

    def _draws_from_a_shared_generator(self) -> bool:
        """A notebook often has a generator that the environment can reach but never uses."""
        shared = list(_generators_of(self._new_copy()) & _generators_of(self._new_copy()))
        if not shared:
            return False
        for generator in shared:
            self._first_states.setdefault(generator, generator.__getstate__())
        before = pickle.dumps(shared)
        list(itertools.islice(self._moves(self._new_copy()), _ENOUGH_MOVES))
        return pickle.dumps(shared) != before

    def wrappers_fault(self) -> str | None:
        copy = self._new_copy()
        wrappers = copy.layers[:-1]
        with _methods_restored(copy.layers):
            self._watch_moves(copy.layers[-1])
            first = self._play(copy)
        if self._forbidden_move is not None:
            return (
                f"it was given the action {self._forbidden_move}, which its own mask forbids, so a wrapper hides the "
                "mask or changes the actions. Give the outermost wrapper a method action_masks(self) for its actions"
            )
        second = self._play(copy)
        for n, wrapper in reversed(list(enumerate(wrappers))):
            is_ours = type(wrapper).__module__.startswith("dqn_games.")
            remembers = first[n + 1] == second[n + 1] and first[n] != second[n] and not is_ours
            if remembers or getattr(wrapper, "update_running_mean", False):
                return (
                    f"the wrapper {type(wrapper).__name__} keeps running figures from earlier episodes. Each copy "
                    "would have its own, and a run cannot store them, so scores would be wrong. Take the wrapper out, "
                    "or let it scale by fixed numbers"
                )
        return None

    def _is_changed_by_company(self, alone: Trace) -> bool:
        """An environment with chance that cannot be held still differs in any case, so it must repeat when alone."""
        for with_company in [True] + [False] * _REPEATS + [True] * _REPEATS + [False]:
            copy = self._new_copy()
            company = self._moves(self._factory.make(), restarts=True) if with_company else None
            differs = self._play(copy, company)[0] != alone
            if differs != with_company:
                return False
            del copy, company  # this closes them
        return True

    def _new_copy(self) -> Copy:
        self._entropy.seed(0)
        return self._factory.make()

    def _play(self, copy: Copy, company: Iterator[bool] | None = None) -> list[Trace]:
        """Play a few episodes, and return each layer's trace. The `company` makes a move after each of their moves."""
        with _methods_restored(copy.layers):
            traces = [_traced(layer) for layer in copy.layers]
            moves = self._moves(copy)
            for count in itertools.count():
                self._hold_chance_still(copy, count)
                if next(moves) and count >= _ENOUGH_MOVES:
                    break
                if company:
                    next(company)
        return traces

    def _moves(self, copy: Copy, restarts: bool = False) -> Iterator[bool]:
        """Reset or make a random move each time, and yield whether the episode is over. It may also restart early."""
        rng = np.random.default_rng(int(restarts))
        while True:
            observation, info = copy.reset(int(rng.integers(2**31)))
            for length in range(self._longest):
                allowed = copy.allowed(self._numbering, observation, info)
                actions = np.arange(self._numbering.count) if allowed is None else np.flatnonzero(allowed)
                if not len(actions) or (restarts and length and rng.random() < 0.05):
                    break
                [move] = self._numbering.for_environment(actions[rng.integers(len(actions), size=1)])
                yield False
                observation, _, terminated, truncated, info = copy.step(move)
                if terminated or truncated:
                    break
            yield True

    def _hold_chance_still(self, copy: Copy, seed: int) -> None:
        """Seed the generators that the environment keeps for itself. Copies may share one without any harm."""
        self._entropy.seed(seed)
        for generator in _generators_of(copy, with_spaces=True):
            self._first_states.setdefault(generator, generator.__getstate__())
            generator.__setstate__(type(generator)(seed).__getstate__())

    def _watch_moves(self, env: Any) -> None:
        """Note a move that reaches the innermost environment against its own mask. One that is only held may do so."""
        if not isinstance(env.action_space, COUNTABLE):
            return
        reset, step = env.reset, env.step
        observation = info = None
        last_move: Any = None

        @functools.wraps(reset)
        def watched_reset(*arguments: Any, **keywords: Any) -> Any:
            nonlocal observation, info, last_move
            (observation, info), last_move = reset(*arguments, **keywords), None
            return observation, info

        def watched_step(move: Any) -> Any:
            nonlocal observation, info, last_move
            method = mask_method([env])
            if masks := masks_in(observation, info, method() if method else None):
                numbering = Actions(env.action_space)
                allowed_moves = numbering.moves[numbering.allowed_by(masks)]
                if not any(np.array_equal(move, one) for one in [last_move, *allowed_moves]):
                    self._forbidden_move = move
            answer = step(move)
            observation, info, last_move = answer[0], answer[4], move
            return answer

        env.reset, env.step = watched_reset, watched_step


@contextlib.contextmanager
def _methods_restored(layers: list[Any]) -> Iterator[None]:
    """After the block, each layer has its own `reset` and `step` again. It may be the only one, or the user's."""
    before = [(vars(layer), name, vars(layer).get(name)) for layer in layers for name in ("reset", "step")]
    try:
        yield
    finally:
        for attributes, name, method in before:
            attributes.pop(name, None)
            if method is not None:
                attributes[name] = method


def _traced(layer: Any) -> Trace:
    """Return a list that from now on gets all that the layer's `reset` and `step` give, but for `info`."""
    trace: Trace = []

    def recording(method: Any) -> Any:
        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            answer = method(*arguments, **keywords)
            trace.append(checksums_in(answer[:-1]))
            return answer

        return call

    layer.reset, layer.step = recording(layer.reset), recording(layer.step)
    return trace


def checksums_in(value: Any) -> Any:
    """Return a checksum for each array or number in what an environment gave."""
    if isinstance(value, Mapping):
        return [checksums_in(part) for part in value.values()]
    if isinstance(value, tuple | list):
        return [checksums_in(part) for part in value]
    return zlib.crc32(np.asarray(value).tobytes())


def _generators_of(copy: Copy, with_spaces: bool = False) -> set[Any]:
    """Return the generators in its layers, in the objects that those hold, and in their classes and files."""
    things = []
    for layer in copy.layers:
        classes = [one for one in type(layer).__mro__ if one not in gymnasium.Wrapper.__mro__]
        for owner in (layer, *classes):
            for member in vars(owner).values():
                things.append(member)
                if inspect.isfunction(member):
                    things += member.__globals__.values()
                elif isinstance(member, gymnasium.Space):
                    things += [member.np_random] if with_spaces else []
                elif owner is layer:
                    things += getattr(member, "__dict__", {}).values()
    generators = [thing for thing in things if type(thing) in _GENERATORS]
    return {one.bit_generator if type(one) is np.random.Generator else one for one in generators}
