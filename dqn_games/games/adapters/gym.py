"""`gym:ENV_ID`: Gymnasium's environments with discrete actions, and Box or Discrete observations."""

import contextlib
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from dqn_games.games.checker import MAX_ACTIONS, MAX_CELLS
from dqn_games.games.contract import BoardEncoding, Game, OpaqueGame, State
from dqn_games.games.kind import GameKind, plain_name, with_move_limit
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, RunError, UnnamedGameError, import_extra, notice
from dqn_games.support.settings import Count

PREFIX = "gym:"
_NO_BOUND = 1e6  # environments write "unbounded" as the largest float, too


class GymSettings(GameKind):
    name: Literal["gym"]
    id: str  # Gymnasium imports the MODULE of MODULE:ENV_ID, so such an id is only compared with the one named
    move_limit: Count = 0
    usage: ClassVar[str] = f"{PREFIX}ENV_ID"

    @classmethod
    def load(cls, text: str) -> Game | None:
        return GymGame(text.strip()[len(PREFIX) :].strip()) if text.strip().lower().startswith(PREFIX) else None

    @classmethod
    def keys_of(cls, game: Game) -> NestedDict | None:
        return {"game.name": "gym", "game.id": game.id, "preset": "dqn"} if isinstance(game, GymGame) else None

    @property
    def title(self) -> str:
        return plain_name(PREFIX + self.id)

    def make(self, named: Game | None) -> Game:
        if named is None and ":" in self.id:
            raise UnnamedGameError(f"{self.id} imports a module, so it must be named again: --game {PREFIX}{self.id}")
        return with_move_limit(named or GymGame(self.id), self.move_limit)


@dataclass(slots=True)
class _Position:
    """An episode is its seed and its actions. Only its newest position holds the environment."""

    seed: int
    actions: list[int]  # the whole episode's, which its positions share
    length: int
    env: Any


class _Outcome(NamedTuple):
    position: _Position | None
    observation: Any
    reward: float = 0.0
    done: bool = False
    truncated: bool = False
    info: Mapping[str, Any] = {}


class GymGame(OpaqueGame):
    """A board is an observation, and `extra` [B, 1] holds positions. An `action_mask` in `info` gives legal moves."""

    players, rewinds = 1, False
    hidden_bytes = 20_000

    def __init__(self, name: str) -> None:
        self._gymnasium = gymnasium = import_extra("gymnasium", "gym")
        module, colon, _ = name.rpartition(":")
        if colon and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # last, where it cannot hide a library
        with _blamed(f"Gymnasium cannot make '{name[:80]}'", InputError), warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(name, disable_env_checker=True)
        self._spec, self._idle = env.spec, [env]
        self._space, self._moves = env.observation_space, env.action_space
        self.id = module + colon + env.spec.id
        self._box = isinstance(self._space, gymnasium.spaces.Box)
        if obstacle := self._obstacle():
            raise InputError(f"{self.id} cannot be used: {obstacle}")
        self.actions, self.shape = int(self._moves.n), self._space.shape or (1,)
        self.move_labels = [str(self._moves.start + action) for action in range(self.actions)]
        self._dtype = np.int64 if not self._box else np.uint8 if self._space.dtype == np.uint8 else np.float32
        self.move_limit = env.spec.max_episode_steps or self.move_limit
        self._can_paint = "rgb_array" in env.metadata.get("render_modes", ())
        self._painter: _Position | None = None
        try:
            state = self.start(1, rng := np.random.default_rng(0))
            self.step(state, state.legal.argmax(axis=1), rng)
        except RunError as error:
            raise InputError(str(error)) from None

    @property
    def name(self) -> str:
        return plain_name(PREFIX + self.id)

    def start(self, count: int, rng: Rng) -> State:
        with _blamed(self.id):
            return self._state([self._reset(seed) for seed in rng.integers(2**31, size=count).tolist()])

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        with _blamed(self.id):
            return self._state(list(map(self._step, state.extra[:, 0], actions.tolist())))

    def state_of(self, boards: Array) -> State:
        """It can be valued, but not played on."""
        return self._state([_Outcome(None, board) for board in boards])

    def parse(self, boards: Any) -> State:
        array, space = np.asarray(boards), self._space
        if array.ndim == 0 or array.shape[1:] != space.shape:
            shape = ", ".join(map(str, ["N", *space.shape]))
            raise ValueError(f"observations must have shape [{shape}], not {list(array.shape)}")
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ValueError("observations must be finite numbers")
        if self._dtype is not np.float32:
            low, high = (0, 255) if self._box else (space.start, space.start + space.n - 1)
            if ((array < low) | (array > high) | (array % 1 != 0)).any():
                raise ValueError(f"observations must be whole numbers from {low} to {high}")
        return self.state_of(array)

    def unparse(self, state: State) -> Array:
        return state.board.reshape(len(state), *self._space.shape)

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {"observation": self._scaling if self._box else lambda: self._one_hot}

    def table_index(self) -> tuple[int, BoardEncoding]:
        if self._box:
            raise InputError(f"a table needs Discrete observations, and those of {self.id} are a Box")
        return int(self._space.n), lambda boards: boards[:, 0] - self._space.start

    def position_text(self, state: State) -> str:
        return f"observation {np.array2string(self.unparse(state)[0], precision=3, suppress_small=True, threshold=64)}"

    def paint_position(self, surface: Any, state: State) -> bool:
        """An environment of its own follows the episode, since rendering is chosen when one is made."""
        import pygame

        position, painter = state.extra[0, 0], self._painter
        if position is None or not self._can_paint:
            return False
        actions = position.actions[: position.length]
        with _blamed(f"{self.id} cannot be drawn"), warnings.catch_warnings(action="ignore"):
            if painter is None or (painter.seed, painter.actions) != (position.seed, actions[: painter.length]):
                painter = _Position(
                    position.seed, [], 0, painter.env if painter else self._make(render_mode="rgb_array")
                )
                painter.env.reset(seed=position.seed)
            for action in actions[painter.length :]:
                painter.env.step(int(self._moves.start) + action)
            self._painter = _Position(position.seed, actions, len(actions), painter.env)
            frame = pygame.Surface(np.shape(pixels := painter.env.render())[1::-1], depth=24)
            pygame.surfarray.blit_array(frame, np.swapaxes(pixels, 0, 1))
        area = frame.get_rect().fit(surface.get_rect())
        surface.blit(pygame.transform.smoothscale(frame, area.size), area)
        return True

    def pack_state(self, state: State) -> NestedDict:
        episodes = [[position.seed, *position.actions[: position.length]] for position in state.extra[:, 0]]
        return {"episodes": episodes, "board": state.board}

    def unpack_state(self, packed: NestedDict) -> State:
        with _blamed(self.id):
            state = self._state([self._replay(seed, actions) for seed, *actions in packed["episodes"]])
        if not np.array_equal(state.board, packed["board"]):
            notice(f"{self.id} does not repeat from its seed, so this run goes on differently from an unbroken one.")
        return state

    def _obstacle(self) -> str | None:
        discrete, space = self._gymnasium.spaces.Discrete, self._space
        if not isinstance(self._moves, discrete):
            return f"its actions are a {type(self._moves).__name__} space, and a DQN needs Discrete ones"
        if not self._box and not isinstance(space, discrete):
            return f"its observations are a {type(space).__name__} space, not Box or Discrete"
        inputs = math.prod(space.shape) if self._box else space.n
        if not (2 <= self._moves.n <= MAX_ACTIONS and 1 <= inputs <= MAX_CELLS):
            return f"the limits are 2 to {MAX_ACTIONS:,} actions and an observation of {MAX_CELLS:,} numbers or values"
        return None

    def _make(self, **options: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return self._gymnasium.make(self._spec, **options)

    def _reset(self, seed: int) -> _Outcome:
        env = self._idle.pop() if self._idle else self._make()
        observation, info = env.reset(seed=seed)
        return _Outcome(_Position(seed, [], 0, env), np.array(observation), info=info)

    def _step(self, position: Any, action: int) -> _Outcome:
        if position.env is None:  # it was stepped before, in a move that then failed or was taken back
            position = self._replay(position.seed, position.actions[: position.length]).position
        env, position.env = position.env, None
        observation, reward, done, cut, info = env.step(int(self._moves.start) + action)
        position.actions.append(action)
        after = _Position(position.seed, position.actions, position.length + 1, None if done or cut else env)
        if done or cut:
            self._idle.append(env)
        return _Outcome(after, np.array(observation), float(reward), bool(done), bool(cut and not done), info)

    def _replay(self, seed: int, actions: Sequence[int]) -> _Outcome:
        """An environment that ignores its seed may end sooner this time. Then it starts again."""
        outcome = self._reset(seed)
        for action in actions:
            outcome = self._step(outcome.position, action)
            if outcome.done or outcome.truncated:
                return self._reset(seed)
        return outcome

    def _state(self, outcomes: Sequence[_Outcome]) -> State:
        count = len(outcomes)
        positions, observations, rewards, done, truncated, infos = zip(*outcomes, strict=True) if count else [()] * 6
        boards = np.array(observations, self._dtype).reshape(count, *self.shape)
        paid, ended = np.array(rewards, np.float32).reshape(count, 1), np.array(done, bool)
        if not (np.isfinite(boards).all() and np.isfinite(paid).all()):
            raise ValueError("an observation or a reward is not finite")
        extra, legal = np.empty((count, 1), object), np.repeat(~ended[:, None], self.actions, axis=1)
        extra[:, 0] = positions
        for row, info in zip(legal, infos, strict=True):
            if "action_mask" in info and np.any(info["action_mask"]):
                row &= np.asarray(info["action_mask"], bool)
        return State(boards, np.zeros(count, int), legal, paid, ended, extra, np.array(truncated, bool))

    def _one_hot(self, boards: Array) -> Array:
        return np.asarray(boards == self._space.start + np.arange(self._space.n), np.float32)

    def _scaling(self) -> BoardEncoding:
        """A number with bounds is scaled to -1..1. Any other is squashed by asinh, which leaves small ones alone."""
        low, high = (np.reshape(bound, self.shape).astype(np.float64) for bound in (self._space.low, self._space.high))
        bounded = (low > -_NO_BOUND) & (high < _NO_BOUND) & (low < high)
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        middle, half = np.float32((high + low) / 2), np.float32((high - low) / 2)

        def encode(boards: Array) -> Array:
            scaled = (boards - middle) / half
            return np.asarray(scaled if bounded.all() else np.where(bounded, scaled, np.arcsinh(scaled)))

        return encode


@contextlib.contextmanager
def _blamed(who: str, kind: type[Exception] = RunError) -> Iterator[None]:
    """An environment is someone else's code, and may raise anything."""
    try:
        yield
    except Exception as error:
        raise kind(f"{who}: {' '.join(str(error).split())[:300]} ({type(error).__name__})") from None
