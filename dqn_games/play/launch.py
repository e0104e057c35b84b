"""Starts what `dqn-play` was asked for: who plays whom and on what, or advice on a game that is played elsewhere."""

import contextlib
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from dqn_games.games.game import Game
from dqn_games.games.notation import read_moves
from dqn_games.games.record import Record
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play import screen
from dqn_games.play.advice import Advice
from dqn_games.play.recording import Recording
from dqn_games.play.saved_game import SavedGame, save_record
from dqn_games.play.session import YOU, PlaySession, Side
from dqn_games.play.terminal import Terminal
from dqn_games.play.transcripts import read_transcript
from dqn_games.play.views import view_of
from dqn_games.play.views.view import View
from dqn_games.play.window import Window
from dqn_games.players.agent import Agent, for_play
from dqn_games.players.names import Entrant, latest_run, open_for_record, open_opponent, open_or_default
from dqn_games.runs.games import DEFAULT_GAME, load_game
from dqn_games.support.errors import InputError, notice
from dqn_games.support.files import check_output


def play(
    game: str | None,
    agent: str | None,
    opponent: str | None,
    seat: str | None,
    games: int | None,
    level: str | None,
    search: int | None,
    epsilon: float | None,
    seed: int | None,
    display: str | None,
    record: Path | None,
    moves: str | None,
    load: Path | None,
    save: Path | None,
    game_number: int | None = None,
    saliency: bool | None = None,
) -> None:
    _check_outputs(record, save)
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise InputError(f"--epsilon is a share from 0 to 1, not {epsilon}")
    if moves is not None and load:
        raise InputError("give --moves or --load, not both")
    if _is_human(agent) and not _is_human(opponent) and opponent is not None:
        agent, opponent = opponent, agent
    if game_number and moves is None and not load:
        raise InputError("--game-number chooses among the games of --load or --moves")
    saved = SavedGame.read(load, game_number) if load else None
    had_a_seat = saved is not None and opponent is None and YOU in saved.players and "second" in saved.fields
    display = _display(display, _is_human(agent) or _is_human(opponent) or had_a_seat)
    named = load_game(game) if game is not None else saved.game() if saved else None

    adviser = None
    if _is_human(agent):
        if level or epsilon is not None:
            raise InputError("--level and --epsilon are for a trained agent, but with --agent human no agent plays")
        rules = named or load_game(DEFAULT_GAME)
        sides = [Side("First"), Side("Second")] if rules.players == 2 else [Side(YOU), Side(YOU)]
        adviser = _adviser(rules, search or 0)
    else:
        open_ours = open_for_record if saved else open_or_default
        ours = _at_level(open_ours(agent, named, search or 0), level, search, epsilon)
        rules, sides = ours.game, _sides(ours, opponent, epsilon, display)
    if seat is None and saved and rules.players == 2 and YOU in saved.players and sides[0].name == YOU:
        seat = "second" if saved.record(rules).seat(saved.players.index(YOU)) else "first"
    if seat == "second" and rules.players == 2 and not _is_human(agent):
        sides.reverse()

    view = view_of(rules)
    written = read_transcript(rules, moves, game_number, "--moves", view.aliases).moves if moves else ""

    def opening(seed: int) -> Record:
        if saved:
            return saved.record(rules, seed)
        return read_moves(rules, Record.new(rules, seed), written, view.aliases)

    session = PlaySession(rules, sides, seed, opening, every_game=not saved, adviser=adviser)
    if saved:
        saved.tell_of_forfeit()
    if saliency and not (rules.has_frames and session.agent):
        raise InputError("--saliency is for an agent that learned a Gymnasium environment from its frames")
    view.shows_saliency = bool(saliency)
    with contextlib.ExitStack() as leaving:  # also on Ctrl-C or a failure, and one though the other fails
        show = _display_on(display, session, view, games, leaving)
        if record:
            leaving.callback(Recording(session, view).save, record)
        if save:
            leaving.callback(lambda: _save(save, rules, *session.latest))
        show()


def advise(
    board: str, game: str | None, agent: str | None, level: str | None, search: int | None, save: Path | None
) -> None:
    _check_outputs(None, save)
    named = load_game(game or "2048")
    if not isinstance(named, Twenty48):
        raise InputError(f"--board is for 2048; begin a game of {named.name} with --moves or --load")
    entrant = open_or_default(agent, named, search or 0)
    if not isinstance(entrant.player, Agent):
        raise InputError(f"advice needs a trained agent, not a baseline or player like {entrant.name}")
    player = for_play(entrant.player, level, search, epsilon=0)
    advice = Advice(cast(Twenty48, entrant.game), player, board)
    notice(f"Agent: {entrant.name} ({player.steps:,} steps; search {player.search}).")
    try:
        advice.run()
    finally:  # also on Ctrl-C
        if save:
            _save(save, entrant.game, advice.record, [YOU])


def _display_on(
    display: str, session: PlaySession, view: View, games: int | None, leaving: contextlib.ExitStack
) -> Callable[[], None]:
    if display != "window":
        if view.real_time and not session.watching:
            raise InputError(f"a person needs a window to play {session.game.name}, and --display {display} has none")
        return lambda: Terminal(session, view, boards=display == "terminal" and not view.real_time).run(games or 1)
    window = Window(session, view, games, values=any(side.player for side in session.sides))

    def leave_at_once(kind: type[BaseException] | None, *_: object) -> None:
        """Python cannot stop a thread that is searching, and crashes if it exits around one."""
        if window.busy and kind in (None, KeyboardInterrupt):
            sys.stdout.flush()
            os._exit(130 if kind else 0)

    leaving.push(leave_at_once)
    return window.run


def _check_outputs(record: Path | None, save: Path | None) -> None:
    if record:
        check_output(record, ["gif"])
    if save:
        check_output(save, [save.suffix[1:].lower()])  # a name of any ending will do
    if record and save and record.resolve() == save.resolve():
        raise InputError(f"--record and --save both name {save}")


def _is_human(name: str | None) -> bool:
    return name is not None and name.strip().lower() == "human"


def _display(asked: str | None, human: bool) -> str:
    if asked == "window":
        screen.require_display("--display window")
    if asked:
        return asked
    if screen.has_display():
        return "window"
    return "terminal" if human or (sys.stdin.isatty() and sys.stdout.isatty()) else "none"


def _at_level(entrant: Entrant, level: str | None, search: int | None, epsilon: float | None) -> Entrant:
    if not isinstance(entrant.player, Agent):
        if level or epsilon:
            raise InputError(
                f"--level and --epsilon are for a trained agent, not a baseline or player like {entrant.name}"
            )
        return entrant
    player = for_play(entrant.player, level, search, epsilon)
    state = f"{player.steps:,} steps" if player.trained else "untrained"
    notice(f"Agent: {entrant.name} ({state}; ε {player.epsilon:g}; search {player.search}).")
    return replace(entrant, player=player)


def _sides(entrant: Entrant, opponent: str | None, epsilon: float | None, display: str) -> list[Side]:
    """A person first, else `--agent`."""
    game, ours = entrant.game, Side(_short(entrant.name), entrant.player)
    if _is_human(opponent) or (opponent is None and game.players == 2 and display != "none"):
        return [Side(YOU), ours]
    if game.players == 1:
        if opponent is not None:
            raise InputError(f"{game.name} has one player: choose it with --agent, or play with --opponent human")
        return [ours, Side(YOU)]
    if opponent is None:
        notice("With no window and no terminal, the agent plays itself; --opponent human reads moves from stdin.")
        return [ours, Side(ours.name, entrant.player)]
    rival = open_opponent(opponent, game)
    player = for_play(rival.player, None, None, epsilon) if isinstance(rival.player, Agent) else rival.player
    return [ours, Side(_short(rival.name), player)]


def _adviser(game: Game, search: int) -> Agent | None:
    """For people's hints and review: the default agent, if there is one for this board."""
    for name in filter(None, [latest_run(game), "pretrained"]):
        with contextlib.suppress(InputError):
            agent = open_opponent(name, game).player
            break
    else:
        return None
    return for_play(agent, "hard", search) if isinstance(agent, Agent) else None


def _save(path: Path, game: Game, record: Record, players: list[str]) -> None:
    if not record.actions and path.exists():
        notice(f"No move was made, so {path} is left as it was.")
        return
    save_record(path, game, record, players)
    notice(f"Saved the game in {path}.")


def _short(name: str) -> str:
    return Path(name).name or name
