"""`load_agent`, which imports nothing heavy until it is called."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dqn_games.games.contract import Game
    from dqn_games.players.agent import Agent
    from dqn_games.players.names import Actor, AgentLike
    from dqn_games.runs.own_network import NetworkLike


def load_agent(
    agent: "AgentLike", game: "str | Game | None" = None, search: int = 0, *, network: "NetworkLike | None" = None
) -> "Agent | Actor":
    """Open any AGENT for `act(boards)`. A trained one has `q_values(boards)` too.

    `game` is a name that `--game` takes, or a Game; it defaults to the agent's own, else "connect4".
    `search` is the number of positions that `act` may evaluate for a move. `network` is the function that made the
    run's Keras network, if it has one. Bad input raises ValueError.
    """
    from dqn_games.games.names import load_game
    from dqn_games.players.names import Actor, has_weights, open_agent, open_player

    named = None if game is None else load_game(game)
    if network or has_weights(agent, named):
        return open_agent(agent, named, search, network)
    return Actor(open_player(agent, named, search))
