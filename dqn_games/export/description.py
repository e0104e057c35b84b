"""An agent as one list of steps: from raw boards, through the encoder and each seat's network, to Q.

Every format runs this one description, each on its own back end.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from dqn_games.export.encoders import DescribedEncoder, DescribedGame, described_game
from dqn_games.games.game import State
from dqn_games.networks.settings import NeuralSettings
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError


class Description(NamedTuple):
    spec: NetworkSpec
    weights: dict[str, Array]


class Export(NamedTuple):
    """What a format makes of an agent. It is written only if `run` gives what `expected` does."""

    content: bytes | dict[str, bytes]  # a file, or a folder's files by name
    run: Callable[[Array], Any] | None  # opens the content as its user would, and gives it int32 boards
    expected: Callable[[State], Array]


@runtime_checkable
class DescribedNetwork(Protocol):
    """A Q-function that can be exported."""

    @property
    def spec(self) -> NetworkSpec:
        """The steps from the encoder's output to the network's."""

    @property
    def weights(self) -> Mapping[str, Array]: ...

    def values(self, state: State) -> Array: ...


def describe(agent: Agent, averaged: bool = True) -> Description:
    """Return `Agent.values` as steps, which begin at what `q_values` takes. Raise InputError if no steps can."""
    game, encode = _game_and_encoder(agent)
    networks = networks_of(agent)
    net = NetworkSpec(agent.game.shape)

    def q_of(cells: Node) -> Node:
        inputs = encode(net, cells)
        by_seat = [net.include(network.spec, inputs, f"{seat}/") for seat, network in enumerate(networks)]
        return by_seat[0] if len(by_seat) == 1 else _movers(net, by_seat, game.seat(net, cells))

    cells = game.cells(net, net.input)
    total = q_of(cells)
    symmetries = agent.game.symmetries if averaged and agent.mirror else ()
    for symmetry in symmetries:
        q_of_image = q_of(net.take(cells, symmetry.cells))
        total = net.add(total, net.take(q_of_image, np.argsort(symmetry.actions)))
    net.scale(total, 1 / (1 + len(symmetries)))
    return Description(net, weights_of(networks))


def describe_input(agent: Agent) -> tuple[NetworkSpec, Node]:
    """Return the steps from raw boards to the network's input, and that input."""
    game, encode = _game_and_encoder(agent)
    net = NetworkSpec(agent.game.shape)
    return net, encode(net, game.cells(net, net.input))


def networks_of(agent: Agent) -> list[DescribedNetwork]:
    """Return each seat's network, or the one that all share, from the encoder's output to Q. Any game will do."""
    _network_settings(agent)
    networks: list[DescribedNetwork] = [q for q in agent.q_functions if isinstance(q, DescribedNetwork)]
    if not networks or networks[0].spec.steps[-1]["shape"] != (agent.game.actions,):
        raise _refusal(agent, "its network gives one value for a position, so computing Q needs the game's rules")
    return networks


def weights_of(networks: list[DescribedNetwork]) -> dict[str, Array]:
    """Return all of the networks' weights. Each name begins with its network's number, as in `0/output/biases`."""
    return {f"{n}/{name}": array for n, network in enumerate(networks) for name, array in network.weights.items()}


def _movers(net: NetworkSpec, by_seat: list[Node], mover: Node) -> Node:
    """Keep the Q of the seat that is to move. Steps cannot branch, so the other seats' Q is multiplied by 0."""
    seats = np.arange(len(by_seat))
    total, *others = [net.multiply(q, net.lookup(mover, seats == seat)) for seat, q in enumerate(by_seat)]
    for q in others:
        total = net.add(total, q)
    return total


def _game_and_encoder(agent: Agent) -> tuple[DescribedGame, DescribedEncoder]:
    game = described_game(agent.game)
    name = _network_settings(agent).encoder
    if name not in game.encoders():
        raise _refusal(agent, f"its encoder, {name}, runs only inside dqn-games")
    return game, game.encoders()[name]


def _network_settings(agent: Agent) -> NeuralSettings:
    settings = agent.config.network
    if not isinstance(settings, NeuralSettings):
        raise _refusal(agent, f"it looks up its Q-values in tables ({settings.kind}), and has no network")
    return settings


def _refusal(agent: Agent, cause: str) -> InputError:
    return InputError(f"preset {agent.config.preset} cannot be exported: {cause}")
