"""A video game runs at its own speed, and a person plays it by holding keys. Its view shows where a network looks."""

from collections.abc import Set
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, cast

import cv2
import numpy as np
import pygame

from dqn_games.games.game import Game, State
from dqn_games.games.notation import move_names
from dqn_games.play import paint
from dqn_games.play.views.view import ActionAt, Marks, Moment, View
from dqn_games.support.arrays import Array

if TYPE_CHECKING:
    from dqn_games.environments.game import GymGame
    from dqn_games.players.agent import Agent

_DIGITS = range(pygame.K_0, pygame.K_9 + 1)
_ARROWS = {pygame.K_UP: "↑", pygame.K_LEFT: "←", pygame.K_DOWN: "↓", pygame.K_RIGHT: "→"}
_LETTER_OF_ARROW = {
    pygame.K_UP: pygame.K_w,
    pygame.K_LEFT: pygame.K_a,
    pygame.K_DOWN: pygame.K_s,
    pygame.K_RIGHT: pygame.K_d,
}
_GLOW = (255, 40, 200)  # few games use this colour
_SPOTS = 10  # of saliency, along each side of a frame


class VideoView(View):
    real_time = True

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._video = video = cast("GymGame", game)
        self._combinations = video.controls.keys
        self.takes_taps = video.controls.takes_taps
        self._own_keys = frozenset().union(*self._combinations)
        # Where a game is played by W, A, S and D, the arrows do the same.
        self._same_as = {
            arrow: letter
            for arrow, letter in _LETTER_OF_ARROW.items()
            if letter in self._own_keys and arrow not in self._own_keys
        }
        self.held_keys = self._own_keys | set(self._same_as) | set(_DIGITS[: game.actions])

    def held_action(self, keys: Set[int], state: State) -> int:
        """A digit is the action of that number. Otherwise the largest of the game's combinations that is held wins."""
        held = {self._same_as.get(key, key) for key in keys}
        pressed = [combination for combination in self._combinations if combination <= held]
        digits = [key - pygame.K_0 for key in sorted(held - self._own_keys) if key in _DIGITS]
        action = self._combinations[max(pressed, key=len)] if pressed else 0
        if digits:
            action = digits[0]
        return action if state.legal[0, action] else int(state.legal[0].argmax())

    def bar_names(self, state: State) -> dict[int, str]:
        meanings = self._video.controls.meanings
        return {a: meanings[a].lower() if meanings else name for a, name in move_names(self.game, state).items()}

    def advice(self) -> str:
        meanings, shown = self._video.controls.meanings, []
        arrow_of = {letter: arrow for arrow, letter in self._same_as.items()}
        for combination, action in self._combinations.items():
            if len(combination) == 1 and (not meanings or meanings[action] != "NOOP"):
                [key] = combination
                name = _ARROWS.get(arrow_of.get(key, key)) or pygame.key.name(key, use_compat=True).capitalize()
                meaning = meanings[action].lower() if meanings else ""
                is_only_its_name = meaning in ("", pygame.key.name(key, use_compat=True))
                shown.append(name if is_only_its_name else f"{name} ({meaning})")
        digits = f"a digit from 0 to {min(self.game.actions, 10) - 1}"
        verb = "Press" if self.takes_taps else "Hold"
        return f"{verb} {', '.join(shown)}, or {digits}." if shown else f"Hold {digits} to play that action."

    def off_board(self) -> set[int]:
        return set()

    def draw(self, surface: pygame.Surface, area: pygame.Rect, moment: Moment, marks: Marks) -> ActionAt:
        paint.box(surface, area, paint.CARD, area.height * 0.025)
        pixels = self._video.frame_of(moment.state)
        if marks.saliency is not None:
            pixels = _glowing(pixels, marks.saliency)
        inner = area.inflate(-area.height * 0.06, -area.height * 0.06).clip(surface.get_rect())
        self._video.paint_frame(surface.subsurface(inner), pixels)
        return lambda point: None


def saliency(agent: "Agent", state: State) -> Array:
    """Blur one spot of the frames at a time, and see how far Q moves (Greydanus et al., 2018).

    Return [spots, spots], in which the spot that matters most has 1.
    """
    stack = state.board[0].astype(np.float32)
    side = stack.shape[-1]
    blurred = np.array([cv2.GaussianBlur(frame, (0, 0), side / _SPOTS) for frame in stack])
    changed = stack + _masks(side)[:, None] * (blurred - stack)
    copies = replace(state[np.zeros(_SPOTS**2, int)], board=np.rint(changed).astype(np.uint8))
    distances = np.square(agent.values(copies) - agent.values(state)).sum(axis=1)
    return np.asarray(distances / max(distances.max(), 1e-30)).reshape(_SPOTS, _SPOTS)


@cache
def _masks(side: int) -> Array:
    """Return [spots², side, side]. Each mask is 1 at its spot's centre, and fades like a bell curve."""
    spacing = side / _SPOTS
    centres = (np.arange(_SPOTS) + 0.5) * spacing
    bells = np.exp(-0.5 * ((np.arange(side) + 0.5 - centres[:, None]) / (0.6 * spacing)) ** 2)
    return np.asarray(np.einsum("ay,bx->abyx", bells, bells).reshape(-1, side, side), np.float32)


def _glowing(pixels: Array, saliency: Array) -> Array:
    """Tint a frame where the network looks."""
    spread = cv2.resize(saliency.astype(np.float32), (pixels.shape[1], pixels.shape[0]), interpolation=cv2.INTER_CUBIC)
    share = 0.6 * spread.clip(0, 1)[..., None]
    return np.asarray(pixels + share * (np.array(_GLOW, np.float32) - pixels), np.uint8)
