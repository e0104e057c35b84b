"""A scene says what the window shows, as plain data. Recordings and `dqn-analyze` draw the same scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from dqn_games.games.game import State
from dqn_games.games.notation import move_name
from dqn_games.games.record import Record
from dqn_games.networks.settings import NeuralSettings
from dqn_games.play.review import RANDOM_OPENING, Review
from dqn_games.play.session import PlaySession, q_values, result
from dqn_games.play.views.video import saliency
from dqn_games.play.views.view import Marks, Moment, View
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array

if TYPE_CHECKING:
    from dqn_games.environments.game import GymGame

_LINES = 24  # more moves than the panel ever lists


class Button(NamedTuple):
    key: int
    shown_key: str
    label: str


class MoveLine(NamedTuple):
    number: int  # from 0
    seat: int
    name: str


@dataclass(frozen=True)
class Scene:
    moment: Moment
    scores: Sequence[str]  # a line for each seat, and then one that they share
    status: str
    detail: str = ""
    marks: Marks = field(default_factory=Marks)
    panel: bool = True
    heading: tuple[str, str] = ("", "")  # of the panel: what the values are, and whose
    pixels: Array | None = None
    moves: Sequence[MoveLine] = ()
    review: Review | None = None
    cursor: int | None = None  # in a review, the moves made before this position
    move_buttons: bool = False  # keep room for the moves that no click on the board makes
    buttons: Sequence[Button] = ()


def play_scene(view: View, session: PlaySession, panel: bool = True) -> Scene:
    """Return the game in progress, as it stands."""
    moment, sides = Moment.of(session.record), session.sides
    agent = session.agent if panel else None
    if view.game.players > 1:
        scores = [f"{side.name}   {session.winners.count(side)}" for side in sides]
        scores.append(f"Draws   {session.winners.count(None)}")
    else:
        best = f"Best   {max(session.scores):,.10g}" if session.scores else ""
        scores = [f"{sides[0].name}   {moment.score:,.10g}", best]

    is_you = session.people == 1 and session.mover.player is None
    mover = "you" if is_you else session.mover.name
    if session.over:
        status = result(session.record, session.names)
    elif view.real_time:
        status = "You are playing" if is_you else f"{mover} is playing"
    else:
        status = "Your move" if is_you else f"{mover} to move"
        if view.game.players > 1 and moment.score:
            leader = sides[0 if moment.score > 0 else 1]
            status += f". {leader.name}: {abs(moment.score):,.10g} ahead"

    valued_by = f", by {agent.name}" if agent and agent.name != mover else ""
    looks = saliency(session.agent, moment.state) if session.agent and view.shows_saliency else None
    return Scene(
        moment,
        scores,
        status,
        marks=Marks(values=q_values(agent, moment.state), value_room=agent is not None, saliency=looks),
        panel=panel,
        heading=(values_title(view, "Q-value"), f"for {mover}{valued_by}") if agent else ("", ""),
        pixels=seen_pixels(view, agent, moment.state),
        moves=move_lines(view, session.record, len(session.record.actions)) if panel and not view.real_time else (),
    )


def review_scene(view: View, record: Record, names: Sequence[str], review: Review, cursor: int) -> Scene:
    """Return the position before move `cursor`, counted from 0, with that move and any better one marked."""
    moment, has_values = Moment.of(record, cursor), review.values is not None
    if cursor == len(record.actions):
        status = result(record, names) if record.over else f"The position after move {cursor:,}"
        detail, marks = "", Marks(value_room=has_values)
    else:
        action, verdict = record.actions[cursor], review.verdicts[cursor]
        move = view.in_a_sentence.format(move_name(view.game, moment.state, action))
        status = f"Move {cursor + 1:,} ({move}): {verdict.grade}"
        detail = f"Played by {names[moment.state.to_move[0]]}" + (f": {verdict.why}." if verdict.why else ".")
        if verdict == RANDOM_OPENING:
            detail = f"{verdict.why.capitalize()}."
        values = None if review.values is None else review.values[cursor]
        marks = Marks(hint=verdict.better, hint_word="better", played=action, values=values, value_room=has_values)
    return Scene(
        moment,
        [*names[: view.game.players], f"Mistakes   {len(review.mistakes)}"],
        status,
        detail,
        marks,
        heading=("Review, which can be wrong" if review.fallible else "Review", f"by {review.judge}"),
        moves=move_lines(view, record, cursor),
        review=review,
        cursor=cursor,
    )


def values_title(view: View, what: str) -> str:
    return f"Each bar is a move's {what}" if view.shows_values else f"Each move's {what}"


def move_lines(view: View, record: Record, around: int) -> list[MoveLine]:
    lines = []
    for n in range(max(0, around - _LINES), min(len(record.actions), around + _LINES)):
        state = record.states[n]
        lines.append(MoveLine(n, int(state.to_move[0]), move_name(view.game, state, record.actions[n])))
    return lines


def seen_pixels(view: View, agent: Agent | None, state: State) -> Array | None:
    """Return the frames that the network is given, oldest first, if it is given any: uint8 [F, height, width, 3]."""
    if agent is None or not agent.config.network.sees_pixels:
        return None
    if view.game.has_frames:
        return np.asarray(cast("GymGame", view.game).pictures_of(state)[0])
    encoder = view.encoder(cast(NeuralSettings, agent.config.network).encoder)
    inputs = encoder.encode(encoder.observe(state))[0]
    is_gray_picture = inputs.dtype == np.uint8 and inputs.ndim == 3
    return inputs[None, :, :, :1].repeat(3, axis=3) if is_gray_picture else None
