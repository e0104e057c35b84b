"""What everyone asks of a Q-function, and of the `[network]` section that makes one."""

from abc import ABC, abstractmethod
from typing import Protocol

from dqn_games.games.encoders import Encoder
from dqn_games.games.game import Game, State
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.settings import Settings


class NotFiniteError(ArithmeticError):
    """A loss or a weight has become infinite or NaN."""


class NeuralNetwork(Protocol):
    encoder: Encoder

    @property
    def weights(self) -> dict[str, Array]: ...

    def outputs(self, seen: Array) -> Array:
        """What the encoder observed [B, ...] -> the network's outputs [B, outputs]."""


class QFunction(Protocol):
    @property
    def neural_network(self) -> NeuralNetwork | None:
        """The neural network that this is, or that it asks. A table has none."""

    def values(self, state: State) -> Array:
        """Q [B, actions], from the mover's side."""

    def get_state(self) -> NestedDict:
        """`weights` is all that play needs; anything else goes under `training`."""

    def set_state(self, state: NestedDict) -> None: ...


class NetworkKind(Settings, ABC):
    """Subclass this with a `kind` of your own, and list the subclass in `runs/kinds.py`.

    `outputs` is the learner's choice: one per action, or one alone for the value of a position.
    """

    kind: str

    @abstractmethod
    def check(self, game: Game) -> None:
        """Raise InputError if these settings do not suit the game."""

    @abstractmethod
    def memory(self, game: Game, outputs: int, batch_size: int) -> dict[str, int]:
        """Roughly the bytes that training needs, by the setting that governs them."""

    @abstractmethod
    def for_play(self, game: Game, outputs: int) -> QFunction:
        """One that only answers, and whose weights are still to be set."""

    @property
    def averages_symmetries(self) -> bool:
        return False

    @property
    def sees_pixels(self) -> bool:
        return False

    def device(self) -> str:
        """Where it trains."""
        return "CPU"
