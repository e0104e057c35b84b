"""Everything in the play window, as a plain description. The recorder and `dqn-analyze` draw the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dqn_games.games.notation import move_names
from dqn_games.games.record import Record
from dqn_games.play.panel import MoveLine, seen_pixels
from dqn_games.play.review import RANDOM_OPENING, Review
from dqn_games.play.saliency import saliency
from dqn_games.play.session import Moment, PlaySession, q_values, result
from dqn_games.play.views.view import Marks, View
from dqn_games.support.arrays import Array

_LINES = 24  # more moves than the panel ever lists


@dataclass(frozen=True)
class Button:
    key: int
    shown_key: str
    label: str


@dataclass(frozen=True)
class Scene:
    moment: Moment
    scores: Sequence[str]  # a line per seat, then one for both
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
    """The game in progress, as it stands."""
    moment, sides, agent = Moment.of(session.record), session.sides, session.agent if panel else None
    if view.game.players == 2:
        scores = [*(f"{side.name}   {side.wins}" for side in sides), f"Draws   {session.draws}"]
    else:
        best = f"Best   {max(session.scores):,.10g}" if session.scores else ""
        scores = [f"{sides[0].name}   {moment.score:,.10g}", best]
    alone = sum(side.player is None for side in sides[: view.game.players]) == 1
    status = "Your move" if alone and not session.mover.player else f"{session.mover.name} to move"
    whose = "you" if alone and not session.mover.player else session.mover.name
    valued_by = f", by {agent.name}" if agent and agent.name != whose else ""
    if view.game.players == 2 and moment.score:
        status += f". {sides[moment.score < 0].name}: {abs(moment.score):,.10g} ahead"
    if view.real_time:
        status = "You are playing" if session.mover.player is None else f"{session.mover.name} is playing"
    looks = saliency(session.agent, moment.state) if session.agent and view.shows_saliency else None
    return Scene(
        moment,
        scores,
        result(session.record, session.names) if session.over else status,
        marks=Marks(values=q_values(agent, moment.state), value_room=agent is not None, saliency=looks),
        panel=panel,
        heading=(values_title(view, "Q-value"), f"for {whose}{valued_by}") if agent else ("", ""),
        pixels=seen_pixels(view, agent, moment.state),
        moves=move_lines(view, session.record) if panel and not view.real_time else (),
    )


def review_scene(view: View, record: Record, names: Sequence[str], review: Review, cursor: int) -> Scene:
    """The position before move `cursor`, counted from 0, with that move and any better one marked."""
    moment, count, room = Moment.of(record, cursor), len(record.actions), review.values is not None
    if cursor == count:
        status = result(record, names) if record.over else f"The position after move {count:,}"
        detail, marks = "", Marks(value_room=room)
    else:
        action, verdict = record.actions[cursor], review.verdicts[cursor]
        move = view.called(move_names(view.game, moment.state)[action])
        status = f"Move {cursor + 1:,} ({move}): {verdict.grade}"
        detail = f"Played by {names[moment.state.to_move[0]]}{': ' * bool(verdict.why)}{verdict.why}."
        if verdict == RANDOM_OPENING:
            detail = f"{verdict.why.capitalize()}."
        values = None if review.values is None else review.values[cursor]
        marks = Marks(hint=verdict.better, hint_word="better", played=action, values=values, value_room=room)
    return Scene(
        moment,
        [*names[: view.game.players], f"Mistakes   {len(review.mistakes)}"],
        status,
        detail,
        marks,
        heading=("Review, which can be wrong" if review.fallible else "Review", f"by {review.judge}"),
        moves=move_lines(view, record, review, cursor),
        review=review,
        cursor=cursor,
    )


def values_title(view: View, what: str) -> str:
    return f"Each bar is a move's {what}" if view.shows_values else f"Each move's {what}"


def move_lines(view: View, record: Record, review: Review | None = None, around: int | None = None) -> list[MoveLine]:
    count, lines = len(record.actions), []
    middle = count if around is None else around
    for n in range(max(0, middle - _LINES), min(count, middle + _LINES)):
        state = record.states[n]
        line = MoveLine(n, int(state.to_move[0]), move_names(view.game, state)[record.actions[n]])
        verdict = review.verdicts[n] if review else None
        lines.append(line._replace(grade=verdict.grade, mistake=verdict.better is not None) if verdict else line)
    return lines
