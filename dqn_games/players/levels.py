"""`--level`: how much an agent errs on purpose, and how far it searches."""

from dataclasses import replace

from dqn_games.players.agent import Agent, can_search

LEVELS = {"easy": (0.45, 0), "medium": (0.15, 0), "hard": (0.0, 0), "max": (0.0, 600)}
"""By name: ε, and the search budget."""


def for_play(agent: Agent, level: str | None, search: int | None = None, epsilon: float | None = None) -> Agent:
    """The agent as use mode plays it. An explicit search, AGENT@N or ε overrides the level's."""
    level_epsilon, level_search = LEVELS[level] if level else (agent.config.learner.epsilon_in_play, 0)
    if not can_search(agent.game):
        level_search = 0
    return replace(
        agent,
        epsilon=level_epsilon if epsilon is None else epsilon,
        search=(agent.search or level_search) if search is None else search,
    )
