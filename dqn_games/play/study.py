"""An analysis as text, and as a picture."""

import io
from dataclasses import replace
from pathlib import Path

from rich.table import Table
from rich.text import Text

from dqn_games.games.game import Game
from dqn_games.games.notation import move_names
from dqn_games.games.statistics import game_statistics
from dqn_games.play.analysis import Analysis
from dqn_games.play.charts import figure
from dqn_games.play.scene import Scene, move_lines, review_scene, seen_pixels, values_title
from dqn_games.play.screen import scene_image
from dqn_games.play.session import result
from dqn_games.play.terminal import board_text, open_console, verdict_line
from dqn_games.play.views import view_of
from dqn_games.play.views.view import Marks, Moment, View
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import printable
from dqn_games.support.files import replace_file

FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG"}
_SIZE = (1200, 800)
_LONGEST_LIST = 200  # of a longer game's moves, only the mistakes are listed


def print_analysis(analysis: Analysis) -> None:
    console, view, record = open_console(), view_of(analysis.entrant.game), analysis.record
    console.print(board_text(view, record, Marks(), analysis.players), end="")
    console.print(Text(printable(f"{_status(view, analysis)}.")))
    if moves := analysis.as_json()["moves"]:
        console.print(Text(printable(_source(analysis))))
        console.width = max(console.width, 120) if not console.is_terminal else console.width
        console.print(_table(view.game, moves, analysis.search), soft_wrap=False)
    if review := analysis.review:
        count = f"{len(review.mistakes):,} mistake{'s' * (len(review.mistakes) != 1)}"
        lines = ["", f"{review.title}: {count}."]
        listed = range(len(review.verdicts)) if len(review.verdicts) <= _LONGEST_LIST else review.mistakes
        lines += [verdict_line(view, record, analysis.players, review, n) for n in listed]
        print(*map(printable, lines), sep="\n")


def draw_analysis(analysis: Analysis, path: Path) -> None:
    """The last position or, of a finished game, the one in which it was last thrown away."""
    view, record, review = view_of(analysis.entrant.game), analysis.record, analysis.review
    if review and record.over:
        scene = review_scene(view, record, analysis.players, review, _turning_point(analysis))
    else:
        scene = _position_scene(view, analysis)
        if review:
            end = review_scene(view, record, analysis.players, review, len(record.actions))
            scene = replace(end, status=scene.status, detail=scene.detail, marks=scene.marks)
    image = io.BytesIO()
    scene_image(view, scene, _SIZE).save(image, FORMATS[path.suffix[1:].lower()], quality=92)
    replace_file(path, image.getvalue())


def _turning_point(analysis: Analysis) -> int:
    """The loser's last mistake, else anyone's, else the end."""
    assert analysis.review
    record, mistakes = analysis.record, analysis.review.mistakes
    losers = [n for n in mistakes if record.states[n].to_move[0] != record.winner]
    return (losers or mistakes or [len(record.actions)])[-1]


def _position_scene(view: View, analysis: Analysis) -> Scene:
    record, player = analysis.record, analysis.entrant.player
    values = analysis.found.values[0] if analysis.found else None
    line: list[str] = next(
        (move["line"] for move in analysis.as_json()["moves"] if move["action"] == analysis.best), []
    )
    return Scene(
        Moment.of(record),
        [*analysis.players[: view.game.players], ""],
        _status(view, analysis),
        f"Best line: {', '.join(line)}" if len(line) > 1 else "",
        Marks(
            choosing=not record.over, hint=analysis.best, hint_word="best", values=values, value_room=values is not None
        ),
        heading=(values_title(view, "value" if analysis.search else "Q-value"), _source(analysis)),
        pixels=seen_pixels(view, player if isinstance(player, Agent) else None, record.states[-1]),
        moves=move_lines(view, record, len(record.actions)),
    )


def _status(view: View, analysis: Analysis) -> str:
    state = analysis.record.states[-1]
    if analysis.best is None:
        return result(analysis.record, analysis.players)
    best = view.called(move_names(view.game, state)[analysis.best])
    return f"{analysis.players[state.to_move[0]]} to move; {analysis.entrant.name} chooses {best}"


def _source(analysis: Analysis) -> str:
    return f"By {analysis.entrant.name}, {f'search {analysis.search:,}' if analysis.search else 'no search'}"


def _table(game: Game, moves: list[NestedDict], search: int) -> Table:
    """A column that no move fills is left out."""
    columns = {
        "Move": [move["move"] for move in moves],
        "Q": ["" if move["q"] is None else figure(move["q"]) for move in moves],
        "Value": [figure(move["value"]) if search and move["value"] is not None else "" for move in moves],
        "Proof": [_proof(game, **move["proof"]) if move["proof"] else "" for move in moves],
        "Solver": [move["solver"] or "" for move in moves],
        "Line": [" ".join(move["line"]) if len(move["line"]) > 1 else "" for move in moves],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(name, justify="right" if name in ("Q", "Value") else "left", overflow="fold")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, cells))
    return table


def _proof(game: Game, value: float, plies: int) -> str:
    worth = (
        ("loss", "draw", "win")[1 + (value > 0) - (value < 0)] if game_statistics(game).win_or_lose else figure(value)
    )
    return f"{worth} in {plies}"
