"""Grades the moves of a finished Connect Four game: by the solver where it is installed, else by an agent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.errors import InputError
from dqn_games.games.contract import Game, State
from dqn_games.players.agent import Agent

_MISTAKE = 0.3  # the drop in an agent's Q that counts as one, where a win is 1 and a loss -1
_OUTCOMES = {1: "a win", 0: "a draw", -1: "a loss"}


class Verdict(NamedTuple):
    better: int | None  # the move to have played, if this one was a mistake
    words: str


class Review(NamedTuple):
    judge: str
    verdicts: list[Verdict]


def review(game: Game, states: Sequence[State], actions: Sequence[int], agent: Agent | None) -> Review | None:
    """A verdict on each action, played in the state beside it. None if there is nobody to judge."""
    positions = game.state_of(np.concatenate([state.board for state in states]))
    try:
        scores = game.exact_scores(positions)
    except InputError:
        if agent is None:
            return None
        q = np.where(positions.legal, agent.values(positions), -np.inf)
        verdicts = [
            _verdict(row.max() - row[a] > _MISTAKE, int(row.argmax()), f"lowers Q from {row.max():.2f} to {row[a]:.2f}")
            for row, a in zip(q, actions, strict=True)
        ]
        return Review(f"the agent {agent.name}, which can be wrong", verdicts)
    verdicts = []
    for row, action in zip(scores, actions, strict=True):
        best, got = int(np.sign(row.max())), int(np.sign(row[action]))
        verdicts.append(_verdict(got < best, int(row.argmax()), f"turns {_OUTCOMES[best]} into {_OUTCOMES[got]}"))
    return Review("the solver", verdicts)


def _verdict(mistake: bool, best: int, effect: str) -> Verdict:
    return Verdict(best, f"a mistake: it {effect}; {best + 1} was better") if mistake else Verdict(None, "sound")
