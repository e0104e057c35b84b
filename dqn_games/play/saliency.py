"""Where a network looks: blur one spot of its frames at a time, and see how far Q moves (Greydanus et al., 2018)."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from dqn_games.games.game import State
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array

SPOTS = 10  # along each side


def saliency(agent: Agent, state: State) -> Array:
    """Return [SPOTS, SPOTS] for one game whose board is frames. The spot that matters most has 1."""
    stack = state.board[0].astype(np.float32)
    side = stack.shape[-1]
    blurred = np.array([cv2.GaussianBlur(frame, (0, 0), side / SPOTS) for frame in stack])
    changed = stack + _masks(side)[:, None] * (blurred - stack)
    copies = replace(state[np.zeros(SPOTS**2, int)], board=np.rint(changed).astype(np.uint8))
    distances = np.square(agent.values(copies) - agent.values(state)).sum(axis=1)
    return np.asarray(distances / max(distances.max(), 1e-30)).reshape(SPOTS, SPOTS)


@cache
def _masks(side: int) -> Array:
    """[SPOTS², side, side]: each is 1 at its spot's centre, and fades like a bell curve."""
    spacing = side / SPOTS
    centres = (np.arange(SPOTS) + 0.5) * spacing
    bells = np.exp(-0.5 * ((np.arange(side) + 0.5 - centres[:, None]) / (0.6 * spacing)) ** 2)
    return np.asarray(np.einsum("ay,bx->abyx", bells, bells).reshape(-1, side, side), np.float32)
