"""No export is written until it has been run, and has given the agent's own Q-values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.games.moves import joined
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array, random_choice
from dqn_games.support.errors import InputError

_GAMES, _BOARDS = 8, 48
_TOLERANCE = 1e-3  # as a share of the largest Q; runtimes round differently, but by far less


def check_export(agent: Agent, format_: str, load: Callable[[], Callable[[Array], Any]]) -> None:
    """`load()` opens the export as its user would, and returns its function from int32 boards to Q [N, actions]."""
    state = _sample_positions(agent.game)
    boards, expected = np.asarray(agent.game.unparse(state), np.int32), agent.values(state)
    refusal = f"{agent.name} cannot be exported as {format_}"
    try:
        q_values = load()
        batch, alone = np.asarray(q_values(boards)), np.asarray(q_values(boards[:1]))
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{refusal}: the result does not run ({cause}). Nothing was written") from error
    allowed = _TOLERANCE * np.abs(expected).max() + 1e-6
    for given, wanted in ((batch, expected), (alone, expected[:1])):
        if given.shape != wanted.shape or not (np.abs(given - wanted) <= allowed).all():
            raise InputError(f"{refusal}: the result does not give the agent's Q-values. Nothing was written")


def _sample_positions(game: Game) -> State:
    """Return unfinished positions from every stage of a few random games, the first position included."""
    rng = np.random.default_rng(0)
    state, states = game.start(_GAMES, rng), []
    while len(state):
        states.append(state)
        state = game.step(state, random_choice(state.legal, rng), rng)
        state = state[~state.over]
    every = joined(states)
    return every[np.linspace(0, len(every) - 1, _BOARDS).astype(int)]
