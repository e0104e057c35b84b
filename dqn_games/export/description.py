"""An agent as one list of steps: from raw boards, through the encoder and each seat's network, to Q.

Every format runs this one description, each on its own back end.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from dqn_games.export.encoders import DescribedEncoder, DescribedGame, Input, described_game, of_mover
from dqn_games.games.encoders import planes_of
from dqn_games.games.game import State
from dqn_games.learners.returns import ByAction
from dqn_games.networks.settings import DescribedSettings, NeuralSettings, TableSettings
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError


class Description(NamedTuple):
    spec: NetworkSpec
    weights: dict[str, Array]
    inputs: dict[str, Input]  # if there are several, the spec takes them joined into one row


class Export(NamedTuple):
    """What a format makes of an agent. It is written only if `run` gives what `expected` does."""

    content: bytes | dict[str, bytes]  # a file, or a folder's files by name
    run: Callable[[State], Any]  # opens the content as its user would, and asks it for the Q of these positions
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
    """Return `Agent.values` as steps, which begin at the description's `inputs`. Raise InputError if no steps can."""
    game, encode = _game_and_encoder(agent)
    networks = _networks_of(agent)
    net = game.new_spec()

    def q_of(cells: Node) -> Node:
        inputs = encode(net, cells)
        by_seat = [net.include(network.spec, inputs, f"{seat}/") for seat, network in enumerate(networks)]
        if isinstance(agent.q_functions[0], ByAction):
            by_seat = [net.take(by_seat[0], outputs) for outputs in planes_of(agent.game).output_of_action]
        return by_seat[0] if len(by_seat) == 1 else of_mover(net, by_seat, game.seat(net, cells))

    cells = game.cells(net, net.input)
    total = q_of(cells)
    symmetries = agent.game.symmetries if averaged and agent.mirror else ()
    for symmetry in symmetries:
        q_of_image = q_of(game.image(net, cells, symmetry))
        total = net.add(total, net.take(q_of_image, np.argsort(symmetry.actions)))
    net.scale(total, 1 / (1 + len(symmetries)))
    return Description(net, weights_of(networks), game.inputs)


def describe_input(agent: Agent) -> tuple[NetworkSpec, Node]:
    """Return the steps from raw boards to the network's input, and that input."""
    game, encode = _game_and_encoder(agent)
    net = game.new_spec()
    return net, encode(net, game.cells(net, net.input))


def weights_of(networks: list[DescribedNetwork]) -> dict[str, Array]:
    """Return all of the networks' weights. Each name begins with its network's number, as in `0/output/biases`."""
    return {f"{n}/{name}": array for n, network in enumerate(networks) for name, array in network.weights.items()}


def shown_name(agent: Agent) -> str:
    """An export will be passed on, so it shows only the last part of an absolute path."""
    return Path(agent.name).name if Path(agent.name).is_absolute() else agent.name


def _networks_of(agent: Agent) -> list[DescribedNetwork]:
    """Return each seat's network, or the one that all share."""
    functions: list[object] = [q.neural_network if isinstance(q, ByAction) else q for q in agent.q_functions]
    networks: list[DescribedNetwork] = [one for one in functions if isinstance(one, DescribedNetwork)]
    if not networks or networks[0].spec.steps[-1]["shape"] == (1,):
        raise _refusal(agent, "its network gives one value for a position, so computing Q needs the game's rules")
    return networks


def _game_and_encoder(agent: Agent) -> tuple[DescribedGame, DescribedEncoder]:
    settings = agent.config.network
    if not isinstance(settings, NeuralSettings):
        raise _refusal(agent, f"it looks up its Q-values in tables ({settings.kind}), and has no network")
    sees_moves = settings.encoder in ("mover", "grid")
    told = ["legal"] if sees_moves else []
    if agent.game.players > 1 and (sees_moves or len(agent.q_functions) > 1):
        told.append("to_move")
    game = described_game(agent.game, told)
    if settings.encoder not in game.encoders():
        raise _refusal(agent, f"its encoder, {settings.encoder}, is Python code")
    return game, game.encoders()[settings.encoder]


def _refusal(agent: Agent, cause: str) -> InputError:
    network = agent.config.network
    fits_python = isinstance(network, DescribedSettings | TableSettings) and not network.sees_pixels
    advice = "; use --format python" if fits_python else ""
    return InputError(f"preset {agent.config.preset} cannot be exported in this format: {cause}{advice}")
