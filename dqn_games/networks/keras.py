"""A network of the user's own: `function(input_shape, actions)`, which returns a Keras model."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import PrivateAttr

from dqn_games.games.contract import Game
from dqn_games.networks.contract import QFunction
from dqn_games.networks.neural import Model, NeuralKind
from dqn_games.support.arrays import Rng
from dqn_games.support.errors import InputError


class KerasSettings(NeuralKind):
    kind: Literal["keras"]
    function: str  # only ever compared with the function that the user names; never imported
    _make: Callable[..., Any] | None = PrivateAttr(None)

    def using(self, make: Callable[..., Any]) -> Self:
        bound = self.model_copy()
        bound._make = make
        return bound

    def named(self) -> Callable[..., Any]:
        if self._make is None:
            typed = f"FILE.py:{self.function}"
            raise InputError(
                f"this run has a network of your own; name it as RUN+{typed}, or in dqn-train as --network {typed}"
            )
        return self._make

    def model(self, shape: tuple[int, ...], outputs: int, rng: Rng, prefix: str) -> Model:
        from dqn_games.networks.keras_model import KerasModel, build

        return KerasModel(build(self.named(), self.function, shape, outputs, int(rng.integers(2**31))), prefix)

    def memory(self, game: Game, outputs: int, batch_size: int) -> dict[str, int]:
        from dqn_games.networks.keras_model import build, sizes

        weights, activations = sizes(build(self.named(), self.function, self.input_shape(game), outputs, 0))
        return {
            "the network's weights": 4 * 8 * weights,
            "learner.batch_size": 4 * 2 * activations * max(batch_size, 256),
        }

    def for_play(self, game: Game, outputs: int) -> QFunction:
        from dqn_games.networks.keras_model import KerasNetwork

        return KerasNetwork(self, game, outputs)
