"""What learners and players ask of a Q-function, whichever kind of network it is."""

from typing import Protocol

from dqn_games.games.encoders import Encoder
from dqn_games.games.game import State
from dqn_games.support.arrays import Array, NestedDict


class NotFiniteError(ArithmeticError):
    """A loss or a weight has become infinite or NaN."""


class NeuralNetwork(Protocol):
    """A neural network can be looked into, for a diagnosis or a saliency map."""

    encoder: Encoder

    @property
    def weights(self) -> dict[str, Array]: ...

    def outputs(self, seen: Array) -> Array:
        """What the encoder observed [B, ...] -> the network's outputs [B, outputs]."""


class QFunction(Protocol):
    """A Q-function values each move of a position."""

    @property
    def neural_network(self) -> NeuralNetwork | None:
        """The neural network that this is, or that it asks. A table has none."""

    def values(self, state: State) -> Array:
        """Q [B, actions], from the mover's side."""

    def get_state(self) -> NestedDict:
        """`weights` is all that play needs; anything else goes under `training`."""

    def set_state(self, state: NestedDict) -> None: ...
