"""A whole agent as one description: raw boards, the encoder, each seat's network, mirror averaging, Q."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np

from dqn_games.export.games import described_game
from dqn_games.networks.neural import NeuralKind
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError


@runtime_checkable
class DescribedNetwork(Protocol):
    """A Q-function that can be exported."""

    @property
    def spec(self) -> NetworkSpec:
        """From the encoder's input to Q [actions]."""

    @property
    def weights(self) -> Mapping[str, Array]: ...


class WholeAgent:
    """`spec` goes from what `q_values` takes to what it gives, with `weights`. Raises InputError if none can."""

    def __init__(self, agent: Agent) -> None:
        settings, refusal = agent.config.network, f"preset {agent.config.preset} cannot be exported"
        if (game := described_game(agent.game)) is None:
            raise InputError(f"an agent for {agent.game.name} cannot be exported: the game is code outside dqn-games")
        if not isinstance(settings, NeuralKind):
            raise InputError(f"{refusal}: it looks up its Q-values in tables ({settings.kind}), and has no network")
        if settings.encoder not in game.encoders():
            raise InputError(f"{refusal}: its encoder, {settings.encoder}, runs only inside dqn-games")
        networks = [function for function in agent.q_functions if isinstance(function, DescribedNetwork)]
        if not networks or networks[0].spec.steps[-1]["shape"] != (agent.game.actions,):
            raise InputError(
                f"{refusal}: its network gives one value for a position, so computing Q needs the game's rules"
            )
        self.agent, self.game, self._encode = agent, game, game.encoders()[settings.encoder]
        self.weights = {
            f"{n}/{name}": array for n, network in enumerate(networks) for name, array in network.weights.items()
        }
        self._networks = [network.spec for network in networks]
        self.spec = self.describe()

    def describe(self, averaged: bool = True) -> NetworkSpec:
        """`Agent.values`, as steps."""
        net = NetworkSpec(self.agent.game.shape)
        cells = self.game.cells(net, net.input)
        q = self._q(net, cells)
        symmetries = self.agent.game.symmetries if averaged and self.agent.mirror else ()
        for symmetry in symmetries:
            of_image = self._q(net, net.take(cells, symmetry.cells))
            q = net.add(q, net.take(of_image, np.argsort(symmetry.actions)))
        net.scale(q, 1 / (1 + len(symmetries)))
        return net

    def _q(self, net: NetworkSpec, cells: Node) -> Node:
        """A description has no branches: where the seats have a network each, both run, and the mover's counts."""
        inputs = self._encode(net, cells)
        qs = [net.include(network, inputs, f"{n}/") for n, network in enumerate(self._networks)]
        if len(qs) == 1:
            return qs[0]
        seat = self.game.seat(net, cells)
        return net.add(*(net.multiply(q, net.lookup(seat, np.arange(2) == n)) for n, q in enumerate(qs)))
