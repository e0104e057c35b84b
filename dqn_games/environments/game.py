"""A Gymnasium environment as a game for one player."""

import copy
import reprlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pygame

from dqn_games.environments.checks import check_copies
from dqn_games.environments.controls import controls_of, held
from dqn_games.environments.copies import Copies, Copy, Source, blamed
from dqn_games.environments.frames import Camera, FrameObservations, Frames, is_large_picture, observes_frames
from dqn_games.environments.names import title_of
from dqn_games.environments.spaces import Actions, Observations, observations_of
from dqn_games.games.game import BoardEncoding, Game, RandomEpisode, State
from dqn_games.games.vision import as_rgb
from dqn_games.own import user_code
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, notice

_GAMES_WITH_FRAMES = 4  # are enough for the statistics of such a slow game
_MOST_MOVES_TO_CHECK = 1000  # of one episode


class _Episode:
    """An episode is its seed and its actions. It borrows a copy of the environment until it ends or is dropped."""

    __slots__ = ("actions", "copies", "copy", "seed")

    def __init__(self, seed: int, copies: Copies, copy: Copy) -> None:
        self.seed, self.copies = seed, copies
        self.copy: Copy | None = copy
        self.actions: list[int] = []

    def release(self) -> None:
        if self.copy is not None:
            self.copies.idle.append(self.copy)
            self.copy = None

    __del__ = release


class _Position:
    """The moment after `length` moves of an episode."""

    __slots__ = ("episode", "length")

    def __init__(self, episode: _Episode, length: int) -> None:
        self.episode, self.length = episode, length

    @property
    def actions(self) -> list[int]:
        return self.episode.actions[: self.length]


class _Outcome(NamedTuple):
    position: _Position | None
    numbers: Array  # of the observation
    reward: float = 0.0
    done: bool = False
    truncated: bool = False
    allowed: Array | None = None  # bool [actions], where the environment gave a mask


class _Painter(NamedTuple):
    """The copy that renders, and the episode that it has followed so far."""

    copy: Copy
    seed: int
    actions: list[int]


class GymGame(Game):
    """A board is an observation, and `extra` [B, 1] holds positions. Action masks give the legal moves."""

    players, cell_values = 1, 0
    is_opaque = is_environment = True
    has_cells = rewinds = False
    hidden_bytes = 20_000
    numbering: Actions
    move_limit: int

    def __init__(self, name: str) -> None:
        with blamed(f"Gymnasium cannot make '{name[:80]}'", InputError):
            self._source = self._plain_source = Source(name)
            copies = self._source.copies()
            copies.idle.append(first := copies.add())
        env = first.env
        self.gym_id = _id_of(name, env)
        # The libraries' own environments are known to be sound, and a copy of Atari is slow to make.
        libraries = {type(layer).__module__.partition(".")[0] for layer in first.layers}
        self._is_built_in = ":" not in name and libraries <= {"gymnasium", "ale_py", "dqn_games"}
        self.observation_space = env.observation_space
        self.code = (self._source.named, type(env.unwrapped))  # what a run keeps a checksum of
        self.hold = 1  # the environment's steps in one move
        self._camera: Camera | None = None
        with blamed(f"{self.gym_id} cannot be used", InputError):
            self.numbering = Actions(env.action_space)
            self.actions, self.move_labels = self.numbering.count, self.numbering.labels
            self.time_limit: int | None = min((each._max_episode_steps for each in first.time_limits), default=None)
            self.move_limit = self.time_limit or self.move_limit
            self._renders = "rgb_array" in env.metadata.get("render_modes", ())
            self.controls = self._source.run(lambda: controls_of(env, self.numbering))
            if not is_large_picture(self.observation_space):
                self._observations: Observations = observations_of(self.observation_space)
                self.shape = self._observations.shape
            self._source.run(lambda: self._check(first))
            if is_large_picture(self.observation_space):
                self._use_camera(Camera())

    def seen_through(self, camera: Camera | None, hold: int) -> Self:
        """Return this game as an agent meets it that sees frames, or with no `camera` the observations."""
        if (camera, hold) == (self._camera, self.hold):
            return self
        game = copy.copy(self)
        vars(game).pop("_statistics", None)
        game.hold = hold
        with blamed(f"{self.gym_id} cannot be used", InputError):
            game._use_camera(camera)
        return game

    def _use_camera(self, camera: Camera | None) -> None:
        self._camera, self.has_frames, hold = camera, camera is not None, self.hold
        if camera is None:
            if is_large_picture(self.observation_space):
                raise InputError("its observation is a large picture, which needs --preset pixels or --preset transfer")
            self._observations = observations_of(self.observation_space)
            self._source = self._plain_source.wrapped(lambda env: held(env, hold))
        else:
            from_observations = observes_frames(self.observation_space, self._renders)
            if not (from_observations or self._renders):
                raise InputError(
                    "it draws no frames to learn from: give it metadata = {'render_modes': ['rgb_array']}, "
                    "and a render method that returns the picture"
                )
            self._observations = FrameObservations(camera)
            self._source = self._plain_source.wrapped(
                lambda env: Frames(held(env, hold), camera, from_observations), draws=not from_observations
            )
        self.shape = self._observations.shape
        self._start(1, np.random.default_rng(0))  # a frame that cannot be used is refused now

    @property
    def name(self) -> str:
        return title_of(self.gym_id)

    @property
    def has_masks(self) -> bool:  # type: ignore[override]
        return self._plain_source.has_masks

    @property
    def board_title(self) -> str:
        return super().board_title + (f" (actions held for {self.hold} steps)" if self.hold > 1 else "")

    @property
    def settings(self) -> NestedDict:
        return self.viewing_settings()

    def viewing_settings(self) -> NestedDict:
        settings: NestedDict = {"hold": self.hold} if self.hold > 1 else {}
        if camera := self._camera:
            settings |= {"frames": camera.frames, "frame_size": camera.side, "reduction": camera.reduction}
        return settings

    def start(self, count: int, rng: Rng) -> State:
        if count > 1:
            self._check_copies()
        with blamed(self.gym_id):
            return self._start(count, rng)

    def _start(self, count: int, rng: Rng) -> State:
        seeds = rng.integers(2**31, size=count).tolist()
        return self._state(self._source.run(lambda: [self._reset(seed) for seed in seeds]))

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        def step_each() -> list[_Outcome]:
            moves = self.numbering.for_environment(actions)
            return list(map(self._step, state.extra[:, 0], actions.tolist(), moves))

        self._check_copies()
        with blamed(self.gym_id):
            return self._state(self._source.run(step_each))

    def state_of(self, boards: Array) -> State:
        """It can be valued, but not played on."""
        boards = np.array(boards, self._observations.dtype).reshape(len(boards), *self.shape)
        return self._state([_Outcome(None, board) for board in boards], boards)

    def parse(self, boards: Any) -> State:
        return self.state_of(self._observations.parse(boards))

    def unparse(self, state: State) -> Any:
        return self._observations.unparse(state.board)

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return self._observations.encoders()

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        return {**super().shapings(), "clipped": lambda before, after: after.rewards.clip(-1, 1)}

    def table_index(self) -> tuple[int, BoardEncoding]:
        index = self._observations.table_index()
        if index is None:
            raise InputError(f"a table needs Discrete observations, and those of {self.gym_id} hold a Box")
        return index

    def position_text(self, state: State) -> str:
        if self.has_frames:
            return "This game is a picture: --display window shows it, and --record saves it as a GIF."
        return f"observation {_text(self.unparse(state)[0])}"

    def paint_position(self, surface: Any, state: State) -> bool:
        if state.extra[0, 0] is None or not (self._renders or self.has_frames):
            return False
        pixels = self.frame_of(state)
        frame = pygame.image.frombytes(pixels.tobytes(), (pixels.shape[1], pixels.shape[0]), "RGB")
        area = frame.get_rect().fit(surface.get_rect())
        surface.blit(pygame.transform.smoothscale(frame, area.size), area)
        return True

    def frame_of(self, state: State) -> Array:
        """Return one game's picture at its full size: uint8 [height, width, 3]."""
        with blamed(f"{self.gym_id} cannot be drawn"), warnings.catch_warnings(action="ignore"):
            return as_rgb(self._source.run(lambda: self._render(state.extra[0, 0], state.board[0])))

    def pack_state(self, state: State) -> NestedDict:
        episodes = [[position.episode.seed, *position.actions] for position in state.extra[:, 0]]
        return {"episodes": episodes, "board": state.board, "has_masks": self.has_masks}

    def unpack_state(self, packed: NestedDict) -> State:
        def replay_each() -> list[_Outcome]:
            return [self._replay(seed, actions) for seed, *actions in packed["episodes"]]

        self._plain_source.has_masks |= packed.get("has_masks", False)
        with blamed(self.gym_id):
            state = self._state(self._source.run(replay_each))
        if not np.array_equal(state.board, packed["board"]):
            notice(
                f"{self.gym_id} does not repeat from its seed, so this run will differ from one that was never stopped."
            )
        return state

    def random_episodes(self, games: int, most_moves: int) -> list[RandomEpisode]:
        games = min(games, _GAMES_WITH_FRAMES) if self.has_frames else games
        self._check_copies()
        with blamed(self.gym_id):
            return self._source.run(lambda: self._random_episodes(games, most_moves))

    def _random_episodes(self, games: int, most_moves: int) -> list[RandomEpisode]:
        rng, episodes, every_action = np.random.default_rng(0), [], np.arange(self.actions)
        for seed in rng.integers(2**31, size=games).tolist():
            outcome, rewards, choices = self._reset(seed), [], 0
            for draw in rng.random(most_moves).tolist():
                legal = every_action if outcome.allowed is None else outcome.allowed.nonzero()[0]
                action = int(legal[int(draw * len(legal))])
                [move] = self.numbering.for_environment(np.array([action]))
                outcome = self._step(outcome.position, action, move)
                rewards.append(outcome.reward)
                choices += len(legal)
                if outcome.done or outcome.truncated:
                    break
            self._state([outcome._replace(reward=sum(rewards))])  # which refuses numbers that are not finite
            outcome.position.episode.release()  # type: ignore[union-attr]
            episodes.append(RandomEpisode(np.array(rewards), choices, outcome.done))
        return episodes

    def _check_copies(self) -> None:
        """This waits until games are played, since an agent that only answers `act` needs no copies."""
        if self._source.is_checked or self._is_built_in:
            return
        with blamed(self.gym_id):
            fault = check_copies(self._source, self.numbering, min(self.move_limit, _MOST_MOVES_TO_CHECK))
        if fault:
            raise InputError(f"{self.gym_id} cannot be used: {fault}")
        self._source.is_checked = True

    def _allowed(self, copy: Copy, observation: Any, info: Any, is_cut: bool = False) -> Array | None:
        """Return the actions that the masks allow in a position where the episode has not terminated."""
        allowed = copy.allowed(self.numbering, observation, info)
        if allowed is None:
            return None
        self._plain_source.has_masks = True
        if np.count_nonzero(allowed):
            return allowed
        if is_cut:  # no move follows, so many environments clear their mask here
            return None
        raise InputError(
            "its action mask forbids every action, though the episode goes on. "
            "End the episode there, or add an action that passes. A mask holds 1 for an action that is allowed"
        )

    def _check(self, copy: Copy) -> None:
        """Try one move, and name the mistakes that are common in a first environment."""
        try:
            answer = copy.reset(0)
        except TypeError as error:
            if "reset() got an unexpected keyword argument" in str(error) and not user_code.blame(error):
                raise InputError("reset must take a seed: def reset(self, seed=None, options=None)") from None
            raise
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], Mapping | None)):
            raise InputError("reset must return two things: observation, info (which may be {})")
        observation, info = answer
        allowed = self._allowed(copy, observation, info)
        are_frames = is_large_picture(self.observation_space)  # those are checked as they are reduced
        if not are_frames:
            self._state([_Outcome(None, self._observations.numbers(observation))])
        [move] = self.numbering.for_environment(np.array([0 if allowed is None else allowed.argmax()]))
        answer = copy.step(move)
        if not (isinstance(answer, tuple | list) and len(answer) == 5):
            raise InputError("step must return five things: observation, reward, terminated, truncated, info")
        observation, reward, done, cut, info = answer
        paid = _number(reward)
        if not done:
            self._allowed(copy, observation, info, cut)
        if not are_frames:
            self._state([_Outcome(None, self._observations.numbers(observation), paid)])

    def _reset(self, seed: int) -> _Outcome:
        copies = self._source.copies()
        copy = copies.take()
        copy.limit(self.move_limit)
        episode = _Episode(seed, copies, copy)
        observation, info = copy.reset(seed)
        numbers = self._observations.numbers(observation)
        return _Outcome(_Position(episode, 0), numbers, allowed=self._allowed(copy, observation, info))

    def _step(self, position: Any, action: int, move: Any) -> _Outcome:
        episode = position.episode
        if episode.copy is None or position.length < len(episode.actions):  # this position was stepped before
            episode.release()
            episode = self._replay(episode.seed, position.actions).position.episode  # type: ignore[union-attr]
        episode.actions.append(action)
        observation, reward, done, cut, info = episode.copy.step(move)
        length = len(episode.actions)
        cut = bool(cut or length * self.hold >= self.move_limit) and not done
        numbers = self._observations.numbers(observation)
        allowed = None if done else self._allowed(episode.copy, observation, info, cut)
        if done or cut:
            episode.release()
        return _Outcome(_Position(episode, length), numbers, _number(reward), bool(done), cut, allowed)

    def _replay(self, seed: int, actions: Sequence[int]) -> _Outcome:
        """An environment that ignores its seed may end sooner this time, or forbid a move. Then it starts again."""
        outcome = self._reset(seed)
        for action, move in zip(actions, self.numbering.for_environment(np.array(actions, int)), strict=True):
            if outcome.allowed is not None and not outcome.allowed[action]:
                return self._reset(seed)
            outcome = self._step(outcome.position, action, move)
            if outcome.done or outcome.truncated:
                return self._reset(seed)
        return outcome

    def _render(self, position: _Position, board: Array) -> Any:
        """A copy of its own follows the episode, since rendering is chosen when a copy is made."""
        copies, seed, actions = position.episode.copies, position.episode.seed, position.actions
        painter = copies.painter
        copy = painter.copy if painter else copies.add(**({} if self.has_frames else {"render_mode": "rgb_array"}))
        copy.limit(self.move_limit)
        is_on_the_way = painter and painter.seed == seed and painter.actions == actions[: len(painter.actions)]
        answer = None if is_on_the_way else copy.reset(seed)
        missing = actions[len(painter.actions) :] if is_on_the_way else actions
        for move in self.numbering.for_environment(np.array(missing, int)):
            answer = copy.step(move)
        copies.painter = _Painter(copy, seed, actions)
        if answer and not self.has_frames:  # a picture may differ a little, if it shows the time
            drawn = self._observations.boards([self._observations.numbers(answer[0])])
            if not np.allclose(drawn[0], board, rtol=1e-3, atol=1e-3):
                raise InputError(
                    "it does not repeat from its seed, so the picture would show another game. "
                    "Take all chance from self.np_random, or use --display terminal"
                )
        return copy.render()

    def _state(self, outcomes: Sequence[_Outcome], boards: Array | None = None) -> State:
        count = len(outcomes)
        positions, numbers, rewards, done, truncated, masks = zip(*outcomes, strict=True) if count else [()] * 6
        board = self._observations.boards(numbers) if boards is None else boards
        paid = np.array(rewards, np.float32).reshape(count, 1)
        if not ((self.has_frames or np.isfinite(board).all()) and np.isfinite(paid).all()):
            raise ValueError("an observation or a reward is not finite")
        ended = np.array(done, bool)
        legal = np.repeat(~ended[:, None], self.actions, axis=1)
        for row, mask in enumerate(masks):
            if mask is not None:
                legal[row] = mask
        extra = np.empty((count, 1), object)
        extra[:, 0] = positions
        return State(board, np.zeros(count, int), legal, paid, ended, extra, np.array(truncated, bool))


def _id_of(name: str, env: Any) -> str:
    """Return the name that a run stores: with the environment's version, and without the folder of its file."""
    if halves := user_code.split_name(name):
        return f"{halves[0].name}:{halves[1]}"
    module, colon, _ = name.rpartition(":")
    return f"{module}{colon}{env.unwrapped.spec.id}"


def _text(observation: Any) -> str:
    if isinstance(observation, Mapping):
        return "{" + ", ".join(f"{key}: {_text(part)}" for key, part in observation.items()) + "}"
    if isinstance(observation, tuple):
        return "(" + ", ".join(map(_text, observation)) + ")"
    return np.array2string(np.asarray(observation), precision=3, suppress_small=True, threshold=64)


def _number(reward: Any) -> float:
    """A reward that was worked out from an observation is often an array of one number."""
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise InputError(f"a reward must be one number, not {reprlib.repr(reward)}") from None
