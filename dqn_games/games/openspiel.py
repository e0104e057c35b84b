"""Adapts OpenSpiel's turn-taking games of perfect information, for one player or two: `openspiel:GAME_STRING`."""

import bisect
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dqn_games.games.game import MAX_CELLS, BoardEncoding, Game, State, plain_name
from dqn_games.games.statistics import random_steps
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, import_extra, stderr_unless_it_fails, unknown

PREFIX = "openspiel:"
_MOST_ACTIONS = 10_000
_MOST_LEVELS = 24  # of one count


class OpenSpielGame(Game):
    """A board is the mover's observation tensor and then the seat, which some tensors lack. `extra` [B, 1] holds
    OpenSpiel's own states. Chance is drawn as part of the move before it.
    """

    is_opaque = has_quick_playouts = True
    has_cells, cell_values = False, 0
    hidden_bytes = 4000
    playout_cost = 80_000  # as in Othello; the moves of most games cost less

    def __init__(self, string: str) -> None:
        self._pyspiel = pyspiel = import_extra("pyspiel", "openspiel")
        short = string.partition("(")[0].strip()
        if short not in pyspiel.registered_names() or "python_" in string:
            import_extra("open_spiel.python.games", "openspiel")  # which registers the games written in Python
        if short not in pyspiel.registered_names():
            raise unknown("OpenSpiel game", short, pyspiel.registered_names())
        try:
            with stderr_unless_it_fails():  # it warns there of a faulty game, and prints each error that it raises
                self._game = game = pyspiel.load_game(re.sub(r"\s*([(),=])\s*", r"\1", string.strip()))
                self.string, self.players, self.actions = str(game), game.num_players(), game.num_distinct_actions()
                if obstacle := self._obstacle():
                    raise InputError(f"OpenSpiel's {short} cannot be used: {obstacle}")
                self._observation = import_extra("open_spiel.python.observation", "openspiel").make_observation(game)
                self.shape = (self._observation.tensor.size + 1,)
                self._pays_at_end = game.get_type().reward_model == pyspiel.GameType.RewardModel.TERMINAL
                self._has_chance = game.get_type().chance_mode != pyspiel.GameType.ChanceMode.DETERMINISTIC
                self._sample = self._random_boards()
                self.observed_planes = self._planes()
        except (pyspiel.SpielError, IndexError) as error:
            raise InputError(f"OpenSpiel cannot play {string[:80]}: {' '.join(str(error).split())[:200]}") from None
        if self._pays_at_end and self.players == 2:
            self.best_return = (game.max_utility() - game.min_utility()) / 2
        self.step_cost = 120_000 + 500 * self.shape[0] + 20 * self.actions

    @property
    def name(self) -> str:
        return plain_name(PREFIX + self.string)

    @property
    def board_title(self) -> str:
        return self.string

    def start(self, count: int, rng: Rng) -> State:
        return self._state([_past_chance(self._game.new_initial_state(), rng) for _ in range(count)])

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        return _with_legal(self.step_to_value(state, actions, rng))

    def step_to_value(self, state: State, actions: Array, rng: Rng) -> State:
        before = state.extra[:, 0]
        after = [one.child(action) for one, action in zip(before, actions.tolist(), strict=True)]
        return self._seen([_past_chance(one, rng) for one in after] if self._has_chance else after, before)

    def playouts(self, state: State, rng: Rng) -> Array:
        bots = [self._pyspiel.make_uniform_random_bot(seat, rng.integers(2**31)) for seat in range(self.players)]
        so_far = np.array([one.returns() for one in state.extra[:, 0]])
        final = [self._pyspiel.evaluate_bots(one.clone(), bots, rng.integers(2**31)) for one in state.extra[:, 0]]
        gains = np.array(final) - so_far
        return np.asarray(gains[np.arange(len(state)), state.to_move] - gains.mean(axis=1))

    def state_of(self, boards: Array) -> State:
        raise ValueError(f"a position in {self.name} is a pyspiel state, not a board")

    def parse(self, boards: Any) -> State:
        states: list[Any] = list(boards) if isinstance(boards, Sequence | np.ndarray) else [None]
        if not all(isinstance(one, self._pyspiel.State) and str(one.get_game()) == self.string for one in states):
            raise ValueError(f"give a list of pyspiel states of {self.string}")
        if any(one.is_chance_node() for one in states):
            raise ValueError("a state is waiting for chance, not for a player")
        return self._state(states)

    def unparse(self, state: State) -> list[Any]:
        return [one.clone() for one in state.extra[:, 0]]

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {"observation": lambda: self._encoder}

    def legal_move_labels(self, state: State) -> dict[int, str]:
        one, seat = state.extra[0, 0], int(state.to_move[0])
        return {action: one.action_to_string(seat, action).strip() for action in one.legal_actions()}

    def position_text(self, state: State) -> str:
        return str(state.extra[0, 0])

    def pack_state(self, state: State) -> NestedDict:
        """A state is its list of actions, those of chance included."""
        return {"histories": [one.history() for one in state.extra[:, 0]]}

    def unpack_state(self, packed: NestedDict) -> State:
        states = [self._game.new_initial_state() for _ in packed["histories"]]
        for one, history in zip(states, packed["histories"], strict=True):
            for action in history:
                one.apply_action(action)
        return self._state(states)

    def _obstacle(self) -> str | None:
        kind, kinds = self._game.get_type(), self._pyspiel.GameType
        opposed = kind.utility in (kinds.Utility.ZERO_SUM, kinds.Utility.CONSTANT_SUM)
        if kind.dynamics != kinds.Dynamics.SEQUENTIAL:
            return "its players do not take turns"
        if kind.information != kinds.Information.PERFECT_INFORMATION:
            return "it hides information from its players"
        if self.players > 2:
            return f"it has {self.players} players"
        if self.players == 2 and not opposed:
            return "one player's gain is not the other's loss"
        if kind.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC:
            return "it samples its chance events internally, so a run could not be repeated"
        if not kind.provides_observation_tensor:
            return "it has no observation tensor"
        if not 2 <= self.actions <= _MOST_ACTIONS or self._game.observation_tensor_size() > MAX_CELLS:
            return f"the limits are 2 to {_MOST_ACTIONS:,} actions and an observation of {MAX_CELLS:,} numbers"
        return None

    def _planes(self) -> tuple[int, int, int] | None:
        """Return the layers, rows and columns of an observation whose cells are the first actions.

        The actions' names say how long a row is, since some games give their planes flat, or with two sizes exchanged.
        """
        shape = self._game.observation_tensor_shape()
        area = math.prod(shape[1:])
        if len(shape) not in (2, 3) or not area <= self.actions <= area + 2:
            return None
        start = self._game.new_initial_state()
        columns = _row_length([start.action_to_string(0, action) for action in range(area)]) or shape[-1]
        if area % columns or min(columns, area // columns) < 2:
            return None
        return shape[0], area // columns, columns

    def _state(self, states: Sequence[Any]) -> State:
        return _with_legal(self._seen(states))

    def _seen(self, states: Sequence[Any], before: Array | None = None) -> State:
        """Return a state in which only the legal moves are still missing."""
        count, look, tensor = len(states), self._observation.set_from, self._observation.tensor
        boards, legal = np.empty((count, *self.shape), np.float32), np.zeros((count, self.actions), bool)
        extra, rewards = np.fromiter(states, object, count)[:, None], np.zeros((count, self.players), np.float32)
        players = np.array([one.current_player() for one in states], int)
        seats, done = np.maximum(players, 0), players < 0
        for one, seat, board in zip(states, seats.tolist(), boards[:, :-1], strict=True):
            look(one, seat)
            board[:] = tensor
        boards[:, -1] = seats
        if before is not None:
            for n in np.flatnonzero(done).tolist() if self._pays_at_end else range(count):
                rewards[n] = np.subtract(states[n].returns(), 0 if self._pays_at_end else before[n].returns())
        if self.players == 2:  # a constant sum becomes zero
            rewards -= rewards.mean(axis=1, keepdims=True)
        return State(boards, seats, legal, rewards, done, extra)

    def _random_boards(self) -> Array:
        boards = [step.before.board for step in random_steps(self, count=16, most_moves=500)]
        if not boards:
            raise InputError(f"OpenSpiel's {self.string} cannot be used: it is over before any move")
        return np.concatenate(boards)

    @cached_property
    def _encoder(self) -> BoardEncoding:
        """Numbers are scaled by their largest size in random games. A count also gives "at least 1", "at least 2"..."""
        sizes = np.abs(self._sample).max(axis=0)
        counts = np.flatnonzero((sizes > 1) & (self._sample % 1 == 0).all(axis=0))
        pairs = [(n, level) for n in counts for level in range(1, 1 + min(int(sizes[n]), _MOST_LEVELS))]
        places, levels = np.array(pairs, int).reshape(-1, 2).T
        if sizes.max() <= 1:
            return np.asarray
        return lambda boards: np.hstack([boards / np.maximum(sizes, 1), boards[:, places] >= levels], dtype=np.float32)


def _row_length(names: Sequence[str]) -> int | None:
    """Return how many of the first names share a part, as a1, b1 and c1 do, before that part changes."""
    parts = [re.findall("[a-zA-Z]+|[0-9]+", name) for name in names]
    for part in zip(*parts, strict=False):
        length = next((n for n, value in enumerate(part) if value != part[0]), 0)
        if length > 1:
            return length
    return None


def _with_legal(state: State) -> State:
    """Fill in a new state's `legal`."""
    moves = [one.legal_actions() for one in state.extra[:, 0]]
    state.legal[np.repeat(np.arange(len(moves)), list(map(len, moves))), list(itertools.chain(*moves))] = True
    return state


def _past_chance(state: Any, rng: Rng) -> Any:
    """Draw chance's outcomes until a player is to move. The state is changed in place."""
    while state.is_chance_node():
        outcomes, odds = zip(*state.chance_outcomes(), strict=True)
        sums = list(itertools.accumulate(odds))
        drawn = bisect.bisect(sums, rng.random() * sums[-1], hi=len(sums) - 1)
        state.apply_action(outcomes[drawn])
    return state
