"""`--level`: how much an agent errs on purpose, and how far it searches."""

from dataclasses import replace

from dqn_games.games.game import Game
from dqn_games.networks.neural import NeuralKind
from dqn_games.players.agent import Agent, can_search

_MOST_FOR_A_NETWORK = 30_000  # 2048's own count is for tables, which are over ten times as fast

LEVELS = {"easy": 0.45, "medium": 0.15, "hard": 0.0, "max": 0.0}
"""By name, ε. Only `max` searches."""


def search_at(agent: Agent, level: str | None) -> int:
    """The positions that a level evaluates. The slower the Q-function, the fewer."""
    if level != "max" or not can_search(agent.game):
        return 0
    network = agent.config.network
    if network.sees_pixels:
        return Game.max_search  # the modest count of a game that names none
    if isinstance(network, NeuralKind):
        return min(agent.game.max_search, _MOST_FOR_A_NETWORK)
    return agent.game.max_search


def for_play(agent: Agent, level: str | None, search: int | None = None, epsilon: float | None = None) -> Agent:
    """The agent as use mode plays it. An explicit search, AGENT@N or ε overrides the level's."""
    level_epsilon = LEVELS[level] if level else agent.config.learner.epsilon_in_play
    return replace(
        agent,
        epsilon=level_epsilon if epsilon is None else epsilon,
        search=(agent.search or search_at(agent, level)) if search is None else search,
    )
