"""Q(s, a) = the move's reward + V(the board that it leaves, before chance), where V is tuples or a neural network."""

import math
from typing import Protocol

import numpy as np

from dqn_games.games.contract import AfterstateGame
from dqn_games.games.game import Game, State
from dqn_games.learners.fit import Fit
from dqn_games.networks.contract import NeuralNetwork, QFunction
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array, NestedDict, compiled


class ValueFunction(Protocol):
    @property
    def neural_network(self) -> NeuralNetwork | None: ...

    def board_values(self, boards: Array) -> Array:
        """boards [B, ...] -> V [B]."""

    def get_state(self) -> NestedDict: ...

    def set_state(self, state: NestedDict) -> None: ...


class TrainedValue(ValueFunction, Protocol):
    def fit(self, boards: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Move V(boards) toward `targets` [B]. Returns the loss and the mean V."""


class AfterstateQ:
    def __init__(self, game: Game, value: ValueFunction) -> None:
        assert isinstance(game, AfterstateGame)
        self._game, self._value = game, value

    @property
    def neural_network(self) -> NeuralNetwork | None:
        return self._value.neural_network

    def values(self, state: State) -> Array:
        """An illegal move is valued as if the board stood still."""
        afterstates, rewards, _ = self._game.afterstates(state.board)
        v = self._value.board_values(afterstates.reshape(rewards.size, *state.board.shape[1:]))
        return np.asarray(rewards + v.reshape(rewards.shape))

    def get_state(self) -> NestedDict:
        return self._value.get_state()

    def set_state(self, state: NestedDict) -> None:
        self._value.set_state(state)


class NeuralValue:
    """A network of one output. It is shown one image of each board, so what it learns holds in every symmetry."""

    def __init__(self, game: Game, network: QFunction) -> None:
        self._game, self._network = game, network
        self.neural_network = network.neural_network
        self._views = np.stack([np.arange(math.prod(game.shape)), *(symmetry.cells for symmetry in game.symmetries)])

    def board_values(self, boards: Array) -> Array:
        return np.asarray(self._network.values(self._shown(boards))[:, 0])

    def get_state(self) -> NestedDict:
        return self._network.get_state()

    def set_state(self, state: NestedDict) -> None:
        self._network.set_state(state)

    def _shown(self, boards: Array) -> State:
        cells = np.ascontiguousarray(boards).reshape(len(boards), self._views.shape[1])
        return self._game.state_of(_greatest_images(cells, self._views).reshape(boards.shape))


class FittedValue(NeuralValue):
    def __init__(self, game: Game, network: Network) -> None:
        super().__init__(game, network)
        self._fit, self._encoder = Fit(network), network.encoder

    def fit(self, boards: Array, targets: Array, rate: float) -> tuple[float, float]:
        return self._fit(self._encoder.observe(self._shown(boards)), targets[:, None], rate)


@compiled
def _greatest_images(cells: Array, views: Array) -> Array:
    """Of each board's images, the last in dictionary order. At 2048, its largest corner is at the top left."""
    images = cells.copy()
    for b in range(len(cells)):
        for view in views[1:]:
            n = 0
            while n < len(view) - 1 and cells[b, view[n]] == images[b, n]:
                n += 1
            if cells[b, view[n]] > images[b, n]:
                for cell in range(n, len(view)):
                    images[b, cell] = cells[b, view[cell]]
    return images
