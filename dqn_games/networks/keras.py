"""A network of the user's own: `function(input_shape, actions)`, which returns a Keras model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import PrivateAttr

from dqn_games.games.contract import Game
from dqn_games.networks.contract import QFunction
from dqn_games.networks.neural import Model, NeuralKind
from dqn_games.support.arrays import Rng
from dqn_games.support.errors import InputError, notice

if TYPE_CHECKING:
    from dqn_games.networks.keras_model import Built


class KerasSettings(NeuralKind):
    kind: Literal["keras"]
    function: str  # only ever compared with the function that the user names; never imported
    _make: Callable[..., Any] | None = PrivateAttr(None)
    _accepted: bool = PrivateAttr(False)

    def using(self, make: Callable[..., Any], stored: bool = False) -> Self:
        """A `stored` run's network was accepted when that run began, and is not tried again."""
        bound = self.model_copy()
        bound._make, bound._accepted = make, stored
        return bound

    def named(self) -> Callable[..., Any]:
        if self._make is None:
            typed = f"FILE.py:{self.function}"
            raise InputError(
                f"this run has a network of your own; name it as RUN+{typed}, or in dqn-train as --network {typed}"
            )
        return self._make

    def model(self, shape: tuple[int, ...], outputs: int, rng: Rng, prefix: str) -> Model:
        from dqn_games.networks.keras_model import KerasModel

        return KerasModel(self._build(shape, outputs, int(rng.integers(2**31))), prefix)

    def memory(self, game: Game, outputs: int, batch_size: int) -> dict[str, int]:
        from dqn_games.networks.keras_model import sizes

        weights, activations = sizes(self._build(self.input_shape(game), outputs, 0))
        return {
            "the network's weights": 4 * 8 * weights,
            "learner.batch_size": 4 * 2 * activations * max(batch_size, 256),
        }

    def for_play(self, game: Game, outputs: int) -> QFunction:
        from dqn_games.networks.keras_model import KerasNetwork

        return KerasNetwork(self, game, outputs)

    def _build(self, shape: tuple[int, ...], outputs: int, seed: int) -> "Built":
        """Call the user's function. For a new run, the first call also tries whether the model trains as written."""
        from dqn_games.networks.keras_checks import check_trainable
        from dqn_games.networks.keras_model import blaming_network, build, eagerly

        if not self._accepted:
            one, twin = (build(self.named(), self.function, shape, outputs, n) for n in range(2))
            with blaming_network(self.function, shape):
                warnings = eagerly(lambda: check_trainable(one, twin))
            for warning in warnings:
                notice(f"Warning: the network {self.function} {warning}.")
            self._accepted = True
        return build(self.named(), self.function, shape, outputs, seed)
