"""Makes a Gymnasium environment into a game for one player.

`makers.py` finds the environment, `supply.py` opens it, `copies.py` seeds its copies, and `episodes.py` steps them.
`spaces.py`, `frames.py` and `actions.py` translate its observations and actions. This file joins those into batches.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pygame

from dqn_games.environments import atari, placement
from dqn_games.environments.actions import Actions
from dqn_games.environments.checks import check_first_move, sharing_of, wrappers_fault
from dqn_games.environments.controls import controls_of, held
from dqn_games.environments.copies import Pool
from dqn_games.environments.episodes import Outcome, Stepper, StepResult, require_finite
from dqn_games.environments.frames import Camera, FrameObservations, Frames, is_large_picture, observes_frames
from dqn_games.environments.infos import Numbers
from dqn_games.environments.names import arguments_in, brackets_of, is_users_code, split_brackets, title_of
from dqn_games.environments.objects import Loan, Template
from dqn_games.environments.spaces import Observations, observations_of
from dqn_games.environments.traits import own_layers, python_id, recognise
from dqn_games.games.game import DEFAULT_MOVE_LIMIT, BoardEncoding, Game, RandomEpisode, State, variant_of
from dqn_games.games.vision import as_rgb
from dqn_games.own import user_code
from dqn_games.own.calls import blame
from dqn_games.own.checksums import checksums_of
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, RunError, notice

_GAMES_WITH_FRAMES = 4  # are enough for the statistics of such a slow game
_MOST_MOVES_TO_CHECK = 1000  # of one episode
_SLOW_MOVE = 0.0004  # seconds; sending a move to another process costs about a tenth of this
_SLOW_FRAME = 0.0001  # half as long as a move in the quickest Atari games
_SHARED_STATE = (
    "its copies share their state, in a global variable, the class's body or a default argument. "
    "Keep all of that in `self`, and more games can play"
)

Result = TypeVar("Result")


class GymGame(Game):
    """A board is an observation. `extra` [B, 2] holds each game's `Bookmark` and lives. Masks give the legal moves."""

    players, cell_values = 1, 0
    is_opaque = is_environment = True
    has_cells = rewinds = False
    hidden_bytes = 20_000
    is_absent = False
    numbering: Actions
    move_limit: int

    def __init__(self, given: Any) -> None:
        """`given` is the name that follows `gym:`, or an environment, its class or a function that makes one."""
        refusal = (
            f"Gymnasium cannot make '{given[:80]}'" if isinstance(given, str) else "that environment cannot be used"
        )
        with blame(refusal):
            self._factory, self.traits = recognise(given)
            before = checksums_of(self._factory.supply.named)
            first = self._factory.make()
            after = checksums_of(self._factory.supply.named)
        # A variable that changes when a copy opens, such as a count of them, is no part of the rules.
        self.changing = [name for name in before if before[name] != after.get(name)]
        env, supply = first.env, self._factory.supply
        self.given = supply.given  # a name, if the object turned out to have one
        self.gym_id = _id_of(self.given, env) if isinstance(self.given, str) else python_id(self.given, env)
        # The user has named their code and no arguments, so a run may add those that it has stored.
        self.lacks_arguments = isinstance(given, str) and is_users_code(given) and not split_brackets(given)[1]
        self.with_arguments: dict[str, Game] = {}  # the games that runs have made so, by their brackets
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.code: tuple[Any, ...] = (supply.named, type(env.unwrapped))  # what a run keeps a checksum of
        if isinstance(self.given, Template | Loan):
            self.code = tuple(map(type, own_layers(env)))
        self._statistics: NestedDict = {}  # of `once_per_game`, which plain copies of this game share
        self._most_games = Game.games_at_once
        self.hold = 1  # the environment's steps in one move
        self._repeats = 0  # those of `TwoScreens`, in an Atari game
        self._camera: Camera | None = None
        # The libraries' own environments are known to be sound, and a copy of Atari is slow to make.
        libraries = {type(layer).__module__.partition(".")[0] for layer in first.layers}
        self._is_built_in = not is_users_code(self.gym_id) and libraries <= {"gymnasium", "ale_py", "dqn_games"}

        with blame(f"{self.gym_id} cannot be used"):
            self.numbering = Actions(env.action_space)
            self.actions, self.move_labels = self.numbering.count, self.numbering.labels
            self.move_limit = first.time_limit() or DEFAULT_MOVE_LIMIT
            self._renders = "rgb_array" in env.metadata.get("render_modes", ())
            self.controls = self._own_controls = self._factory.run(lambda: controls_of(env, self.numbering))
            observations = None if is_large_picture(self.observation_space) else observations_of(self.observation_space)
            self._factory.run(lambda: check_first_move(first, self.numbering, observations))
            self._atari_frames = self._factory.run(lambda: atari.frames_in_a_step(env))
            if observations is None:
                try:
                    self._use_camera(Camera())
                except InputError:  # a stored run may still take its frames; a new one is refused by its own camera
                    self._use_camera(Camera(raw_frames=True))
            else:
                self._observations: Observations = observations
                self.shape = observations.shape

    @property
    def name(self) -> str:
        return title_of(self.gym_id)

    @property
    def has_masks(self) -> bool:  # type: ignore[override]
        return self._factory.supply.has_masks

    # How the agent sees the environment

    def seen_through(self, camera: Camera | None, hold: int) -> Self:
        """Return this game for an agent that sees frames, or with no `camera` for one that sees the observations."""
        if (camera, hold) == (self._camera, self.hold):
            return self
        game = variant_of(self, hold=hold)
        with blame(f"{self.gym_id} cannot be used"):
            game._use_camera(camera)
        return game

    def _use_camera(self, camera: Camera | None) -> None:
        self._camera, self.has_frames = camera, camera is not None
        hold, self._repeats, self.controls = self.hold, 0, self._own_controls
        if camera is None:
            if is_large_picture(self.observation_space):
                raise InputError("its observation is a large picture, which needs --preset pixels or --preset transfer")
            self._observations = observations_of(self.observation_space)
            self._factory = self._factory.wrapped(lambda env: held(env, hold))
        else:
            from_observations = observes_frames(self.observation_space, self._renders)
            if not (from_observations or self._renders):
                raise InputError(
                    "it draws no frames to learn from: give it metadata = {'render_modes': ['rgb_array']}, "
                    "and a render method that returns the picture"
                )
            self._observations = FrameObservations(camera, self.observation_space if from_observations else None)
            self._repeats = repeats = self._atari_repeats(camera, from_observations)

            def with_frames(env: Any) -> Frames:
                whole = atari.TwoScreens(env, repeats) if repeats else env
                return Frames(held(whole, hold), camera, from_observations)

            self._factory = self._factory.wrapped(with_frames, draws=not from_observations)
        self.shape = self._observations.shape
        self._drawing(lambda: self._start(1, np.random.default_rng(0)))  # a frame that cannot be used is refused now

    def _atari_repeats(self, camera: Camera, from_observations: bool) -> int:
        """Return the `repeats` for `TwoScreens`, or 0 if that is not needed. A move of one frame is made four long."""
        if camera.raw_frames or not self._atari_frames:
            return 0
        if not from_observations:
            raise InputError("an agent must see its screen, so make it with obs_type 'rgb' or 'grayscale'")
        if self._atari_frames * self.hold > 1:
            return 1
        self.controls = self.controls._replace(steps_a_second=atari.FRAMES_A_SECOND / atari.FRAMES_IN_A_MOVE)
        return atari.FRAMES_IN_A_MOVE

    def viewing_settings(self) -> NestedDict:
        settings: NestedDict = {"hold": self.hold} if self.hold > 1 else {}
        if camera := self._camera:
            settings |= camera._asdict()
        return settings

    @property
    def steps_in_a_move(self) -> int:  # type: ignore[override]
        return self.hold * max(1, self._repeats)

    @property
    def board_title(self) -> str:
        steps = self.steps_in_a_move
        return super().board_title + (f" (actions held for {steps} steps)" if steps > 1 else "")

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return self._observations.encoders()

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        return {**super().shapings(), "clipped": lambda before, after: after.rewards.clip(-1, 1)}

    def table_index(self) -> tuple[int, BoardEncoding]:
        index = self._observations.table_index()
        if index is None:
            raise InputError(f"a table needs Discrete observations, and those of {self.gym_id} hold a Box")
        return index

    # The rules

    def start(self, count: int, rng: Rng) -> State:
        if count > 1:
            self._check(side_by_side=self._most_games > 1)
        with blame(self.gym_id, RunError):
            return self._start(count, rng)

    def _start(self, count: int, rng: Rng) -> State:
        seeds = rng.integers(2**31, size=count).tolist()
        _pool = self._pool_for(count)
        return self._state(self._run(lambda stepper: stepper.reset_all(seeds)))

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        self._check(side_by_side=self._most_games > 1)
        with blame(self.gym_id, RunError):
            return self._state(self._run(lambda stepper: stepper.step_all(state.extra[:, 0].tolist(), actions)))

    def random_episodes(self, games: int, most_moves: int) -> list[RandomEpisode]:
        if self.has_frames:
            games = min(games, _GAMES_WITH_FRAMES)

        def play_each(stepper: Stepper) -> list[RandomEpisode]:
            rng = np.random.default_rng(0)
            seeds = rng.integers(2**31, size=games).tolist()
            return [stepper.random_episode(seed, most_moves, rng) for seed in seeds]

        self._check(side_by_side=False)
        with blame(self.gym_id, RunError):
            return self._run(play_each)

    def lost_lives(self, before: State, after: State) -> Array:
        return np.asarray(after.extra[:, 1] < before.extra[:, 1], bool)

    def last_infos(self, state: State) -> list[Numbers]:
        """Return the numbers in the last `info` of each game. A game that is not over has none."""
        episodes = [bookmark.episode for bookmark in state.extra[:, 0]]
        return [episode.last_info if over else {} for episode, over in zip(episodes, state.over, strict=True)]

    def _run(self, work: Callable[[Stepper], Result]) -> Result:
        """All episodes are played through this method. `work` may be called twice, as `Factory.run` explains."""
        stepper = self._stepper()
        return self._factory.run(lambda: work(stepper))

    def _stepper(self) -> Stepper:
        return Stepper(self._factory, self.numbering, self._observations, self.hold, self.move_limit)

    def _state(self, results: Sequence[StepResult]) -> State:
        count = len(results)
        outcomes = [outcome for _, outcome in results]
        columns = zip(*outcomes, strict=True) if count else [()] * len(Outcome._fields)
        numbers, masks, lives, paid, ended, cut, _ = columns
        boards = self._observations.boards(numbers)
        rewards = np.array(paid, np.float32).reshape(count, 1)
        require_finite(boards, rewards)
        done, truncated = np.array(ended, bool), np.array(cut, bool)
        legal = np.repeat(~done[:, None], self.actions, axis=1)
        extra = np.empty((count, 2), object)
        extra[:, 0], extra[:, 1] = [bookmark for bookmark, _ in results], lives
        for row, mask in enumerate(masks):
            if mask is not None:
                legal[row] = mask
        return State(boards, np.zeros(count, int), legal, rewards, done, extra, truncated)

    # Copies

    @property
    def games_at_once(self) -> int:
        """This is the number that was asked for, or fewer if the environment cannot have so many copies."""
        self._check(side_by_side=self._most_games > 1)
        supply = self._factory.supply
        if supply.has_many:
            return self._most_games
        return min(self._most_games, placement.GAMES_APART if supply.plays_apart else 1)

    @games_at_once.setter
    def games_at_once(self, count: int) -> None:
        self._most_games = count

    @property
    def why_few_games(self) -> str:
        return self._factory.supply.why_one

    def let_go(self) -> None:
        """End the workers and the copy that stay open between pieces of work, as soon as no position needs them."""
        self._factory.supply.let_go()

    def _check(self, side_by_side: bool) -> None:
        """This waits until games are played, since an agent that only answers `act` needs no copies."""
        factory, supply = self._factory, self._factory.supply
        if factory.wrappers_are_checked and (factory.copies_are_checked or not side_by_side):
            return
        longest, fault = min(self.move_limit, _MOST_MOVES_TO_CHECK), None
        with blame(self.gym_id, RunError):
            has_many = side_by_side and supply.allows_many()
            if not (self._is_built_in or factory.wrappers_are_checked):
                fault = wrappers_fault(factory, self.numbering, longest)
            if has_many and not (self._is_built_in or fault):
                sharing = sharing_of(factory, self.numbering, longest)
                if sharing.state or sharing.chance:
                    factory.is_slow = False  # spread over the cores, it would give other results
                if sharing.state:
                    supply.keep_to_one(_SHARED_STATE)
                    supply.plays_apart = placement.plays_apart(self._stepper())
        if fault:
            raise InputError(f"{self.gym_id} cannot be used: {fault}")
        factory.wrappers_are_checked, factory.copies_are_checked = True, side_by_side

    def _pool_for(self, games: int) -> Pool:
        """Return the pool for so many games side by side, with workers if it needs any. The caller must hold it."""
        factory, pool = self._factory, self._factory.pool()
        if games == 1 or self._most_games == 1 or pool.workers:
            return pool
        if factory in factory.supply.workers:
            pool.workers = factory.supply.workers[factory]
        elif factory.supply.plays_apart:
            pool.workers = placement.workers_apart(self._stepper())
        elif factory.supply.has_many:
            if factory.is_slow is None:
                factory.is_slow = placement.is_slow(self._stepper(), _SLOW_FRAME if self.has_frames else _SLOW_MOVE)
            if factory.is_slow:
                pool.workers = placement.workers_for_speed(self._stepper(), self._most_games, self.has_frames)
        if pool.workers:
            factory.supply.workers[factory] = pool.workers
        return pool

    def _drawing(self, work: Callable[[], Result]) -> Result:
        """Some environments draw only if they were made to. If the first copy fails, one that was is tried."""
        try:
            return work()
        except Exception:
            supply = self._factory.supply
            if supply.has_many is not None or not supply.allows_many():
                raise
        return work()

    # What `act` takes

    def state_of(self, boards: Array) -> State:
        """Such a state has no bookmarks, so it can be valued but not played on."""
        count = len(boards)
        boards = np.array(boards, self._observations.dtype).reshape(count, *self.shape)
        require_finite(boards)
        legal, rewards = np.ones((count, self.actions), bool), np.zeros((count, 1), np.float32)
        return State(boards, np.zeros(count, int), legal, rewards, np.zeros(count, bool), np.full((count, 2), None))

    def parse(self, boards: Any) -> State:
        return self.state_of(self._observations.parse(boards))

    def unparse(self, state: State) -> Any:
        return self._observations.unparse(state.board)

    # Checkpoints

    def pack_state(self, state: State) -> NestedDict:
        episodes = [[bookmark.episode.seed, *bookmark.actions] for bookmark in state.extra[:, 0]]
        return {"episodes": episodes, "board": state.board, "has_masks": self.has_masks}

    def unpack_state(self, packed: NestedDict) -> State:
        def replay_each(stepper: Stepper) -> list[StepResult]:
            return [stepper.replay(seed, actions) for seed, *actions in packed["episodes"]]

        self._check(side_by_side=self._most_games > 1)
        self._factory.supply.has_masks |= packed["has_masks"]
        with blame(self.gym_id, RunError):
            state = self._state(self._run(replay_each))
        if not np.array_equal(state.board, packed["board"]):
            notice(
                f"{self.gym_id} does not repeat from its seed, so this run will differ from one that was never stopped."
            )
        return state

    # What people see

    def position_text(self, state: State) -> str:
        if self.has_frames:
            return "This game is a picture: --display window shows it, and --record saves it as a GIF."
        return f"observation {_text(self.unparse(state)[0])}"

    def pictures_of(self, state: State) -> Array:
        """Return the small frames that a pixel agent sees: uint8 [B, F, side, side, 3]."""
        assert self._camera
        return self._camera.pictures_of(state.board)

    def paint_position(self, surface: Any, state: State) -> bool:
        if state.extra[0, 0] is None or not (self._renders or self.has_frames):
            return False
        self.paint_frame(surface, self.frame_of(state))
        return True

    def paint_frame(self, surface: Any, pixels: Array) -> None:
        """Draw a frame in the middle of a surface. A small one is enlarged with sharp pixels, all of one size."""
        frame = pygame.image.frombytes(pixels.tobytes(), (pixels.shape[1], pixels.shape[0]), "RGB")
        zoom = min(surface.get_width() / frame.get_width(), surface.get_height() / frame.get_height())
        if zoom >= 2 or 1 <= zoom < 1.5:  # between those, a whole number would waste too much room
            zoom = int(zoom)
        resize = pygame.transform.scale_by if zoom >= 1 else pygame.transform.smoothscale_by
        picture = resize(frame, zoom)
        surface.blit(picture, picture.get_rect(center=surface.get_rect().center))

    def frame_of(self, state: State) -> Array:
        """Return one game's picture at its full size: uint8 [height, width, 3]."""
        bookmark = state.extra[0, 0]
        board = None if self.has_frames else state.board[0]  # a frame may differ a little, if it shows the time

        def draw() -> Array:
            return as_rgb(self._run(lambda stepper: stepper.render(bookmark, board, self._most_games > 1)))

        with blame(f"{self.gym_id} cannot be drawn", RunError), warnings.catch_warnings(action="ignore"):
            return self._drawing(draw)


def _id_of(name: str, env: Any) -> str:
    """Return the name that a run stores: with the environment's version, and without the folder of its file."""
    name, typed = split_brackets(name)
    brackets = brackets_of(arguments_in(typed))
    if halves := user_code.split_name(name):
        return f"{halves[0].name}:{halves[1]}{brackets}"
    module, colon, env_id = name.rpartition(":")
    spec = env.unwrapped.spec  # the old `gym` leaves none
    return f"{module}{colon}{spec.id if spec else env_id}{brackets}"


def _text(observation: Any) -> str:
    if isinstance(observation, Mapping):
        return "{" + ", ".join(f"{key}: {_text(part)}" for key, part in observation.items()) + "}"
    if isinstance(observation, tuple):
        return "(" + ", ".join(map(_text, observation)) + ")"
    return np.array2string(np.asarray(observation), precision=3, suppress_small=True, threshold=64)
