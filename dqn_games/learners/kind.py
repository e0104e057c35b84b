"""The `[learner]` section of a config. Each kind owns its settings, its checks and its construction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from dqn_games.games.game import Game
from dqn_games.games.statistics import first_position
from dqn_games.learners.contract import Learner
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.networks.neural import NeuralKind
from dqn_games.support.arrays import Rng
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Count, Positive, Scale, Settings, Share, Whole


class LearnerKind(Settings, ABC):
    """Subclass this with a `kind` of your own, and list the subclass in `runs/kinds.py`."""

    kind: str
    learning_rate: Scale
    schedule_steps: Count
    decay_share: Annotated[float, Field(gt=0, le=1)]

    @abstractmethod
    def check(self, game: Game, network: NetworkKind) -> None:
        """Raise InputError if these settings do not suit the game or the network."""

    @abstractmethod
    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        """Roughly the bytes that one learner needs, with its network's, by the setting that governs them."""

    @abstractmethod
    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> Learner:
        """One learner, for `games` games side by side."""

    def count(self, game: Game) -> int:
        """How many learners a run has: one for all seats, or one each."""
        return 1

    def self_play(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng) -> SelfPlay:
        return SelfPlay(game, learners, games, rng, self.shaping)

    def for_play(self, game: Game, network: NetworkKind) -> QFunction:
        """A Q-function that takes the weights of this learner's."""
        return network.for_play(game, game.actions)

    def rate_at(self, step: int) -> float:
        """Constant, then falling to zero over the last `decay_share` of `schedule_steps`, if that is set."""
        if not self.schedule_steps:
            return self.learning_rate
        left = (1 - step / self.schedule_steps) / self.decay_share
        return self.learning_rate * min(1.0, max(0.0, left))

    @property
    def discount(self) -> float:
        return 1.0

    @property
    def shaping(self) -> str:
        """The name of the reward that it learns from."""
        return "score"

    @property
    def warm_up(self) -> int:
        """The steps before it starts to learn."""
        return 0

    def for_a_trial(self) -> Self:
        """Return these settings for a run that will be thrown away, and must leave no trace in the real one."""
        return self

    @property
    def overlaps(self) -> bool:
        """Whether its updates run while the games make their next move, which takes one of the threads."""
        return False

    @property
    def epsilon_in_play(self) -> float:
        """The ε that use mode holds when it is given no other."""
        return 0.0

    def neural(self, network: NetworkKind) -> NeuralKind:
        if not isinstance(network, NeuralKind):
            raise InputError(f"the {self.kind} learner needs a neural network, not network.kind {network.kind}")
        if network.needs_replay_learner:
            raise InputError(f"network.atoms and network.noise are for the replay learner, not {self.kind}")
        if network.normalize_inputs or network.normalize_returns:
            raise InputError(f"the network.normalize settings are for the replay learner, not {self.kind}")
        return network


class BufferedKind(LearnerKind):
    """A learner that draws its batches from a replay."""

    gamma: Share
    batch_size: Annotated[Whole, Field(ge=1, le=65_536)]
    buffer_size: Positive
    learning_starts: Count
    moves_per_update: Positive

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if self.batch_size > self.buffer_size:
            raise ValueError(f"batch_size {self.batch_size} is larger than buffer_size {self.buffer_size}")
        return self

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        """Saving holds a second copy of the replay."""
        state = first_position(game)
        board_bytes = state.board.nbytes + state.extra.nbytes
        return {
            "learner.buffer_size": 2 * self.buffer_size * (2 * board_bytes + 4 * game.actions + 12),
            "parallel_games": games * 64 * (board_bytes + 4 * game.actions),
            **network.memory(game, game.actions, self.batch_size),
        }

    @property
    def discount(self) -> float:
        return self.gamma

    @property
    def warm_up(self) -> int:
        return self.learning_starts
