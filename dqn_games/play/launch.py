"""This module starts what `dqn-play` was asked for. It decides who plays whom, from what position, on what display."""

import contextlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dqn_games.games.game import Game
from dqn_games.games.notation import read_moves
from dqn_games.games.record import Record
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play import screen
from dqn_games.play.advice import Advice, board_to_advise_on
from dqn_games.play.recording import Recording
from dqn_games.play.saved_game import SavedGame, save_record, seat_names
from dqn_games.play.session import YOU, PlaySession, Side, open_or_default
from dqn_games.play.terminal import Terminal
from dqn_games.play.transcripts import read_transcript
from dqn_games.play.views import view_of
from dqn_games.play.views.view import View
from dqn_games.play.window import Window
from dqn_games.players.agent import Agent, NamedPlayer, for_play
from dqn_games.players.names import latest_run, open_player
from dqn_games.runs.games import DEFAULT_GAME, load_game, require_flags
from dqn_games.support.errors import InputError, notice
from dqn_games.support.files import check_output

# Advice takes these flags. It has no randomness, so any seed will do.
_FOR_ADVICE = ("board", "game", "agent", "level", "search", "save", "seed")
# These ask for what advice does anyway.
_AS_ADVICE_DOES = ("--display terminal", "--display none", "--opponent human", "--games 1", "--epsilon 0.0")


@dataclass
class PlayFlags:
    """These are the flags of `dqn-play`. One that was not given is None."""

    game: str | None
    agent: str | None
    opponent: str | None
    seat: str | None
    games: int | None
    level: str | None
    search: int | None
    epsilon: float | None
    seed: int | None
    display: str | None
    record: Path | None
    saliency: bool | None
    moves: str | None
    load: Path | None
    game_number: int | None
    board: str | None
    save: Path | None


def play(flags: PlayFlags) -> None:
    _check(flags)
    session, display = _games(flags) if flags.board is None else (_advice(flags, flags.board), "advice")
    if flags.saliency and not (session.game.has_frames and session.agent):
        raise InputError("--saliency is for an agent that learned a Gymnasium environment from its frames")
    view = view_of(session.game)
    view.shows_saliency = bool(flags.saliency)
    with contextlib.ExitStack() as leaving:  # also on Ctrl-C or a failure, and one though the other fails
        show = _open_display(display, session, view, flags.games, leaving)
        if flags.record:
            leaving.callback(Recording(session, view).save, flags.record)
        if flags.save:
            leaving.callback(_save, flags.save, session)
        show()


def _check(flags: PlayFlags) -> None:
    """Refuse flags that do not go together, and files that could not be written."""
    if flags.board is not None:
        for name, value in vars(flags).items():
            typed = f"--{name.replace('_', '-')} {str(value).strip()}"
            if value is not None and name not in _FOR_ADVICE and typed.lower() not in _AS_ADVICE_DOES:
                raise InputError(f"--board gives advice in the terminal, so {typed} does not go with it")
    if flags.record:
        check_output(flags.record, ["gif"])
    if flags.save:
        check_output(flags.save, [flags.save.suffix[1:].lower()])  # a name of any ending will do
    if flags.record and flags.save and flags.record.resolve() == flags.save.resolve():
        raise InputError(f"--record and --save both name {flags.save}")
    if flags.epsilon is not None and not 0 <= flags.epsilon <= 1:
        raise InputError(f"--epsilon is a share from 0 to 1, not {flags.epsilon}")
    if flags.moves is not None and flags.load:
        raise InputError("give --moves or --load, not both")
    if flags.game_number and flags.moves is None and not flags.load:
        raise InputError("--game-number chooses among the games of --load or --moves")


def _advice(flags: PlayFlags, board: str) -> PlaySession:
    """Return a session in which a person plays from this board, and the agent is their adviser."""
    named = load_game(flags.game or "2048")
    if not isinstance(named, Twenty48):
        raise InputError(f"--board is for 2048; begin a game of {named.name} with --moves or --load")
    ours = open_or_default(flags.agent, named, flags.search or 0)
    if not isinstance(ours, Agent):
        raise InputError(f"advice needs a trained agent, not a baseline or player like {ours.name}")
    agent = for_play(ours, flags.level, flags.search, epsilon=0)
    start = board_to_advise_on(agent.game, board)
    notice(f"Agent: {ours.name} ({agent.steps:,} steps; search {agent.search}).")
    return PlaySession(agent.game, [Side(YOU)], 0, lambda seed: Record([start]), adviser=agent)


def _games(flags: PlayFlags) -> tuple[PlaySession, str]:
    """Return the session, and the display to show it on."""
    if _is_human(flags.agent) and flags.opponent is not None and not _is_human(flags.opponent):
        flags = replace(flags, agent=flags.opponent, opponent=flags.agent)
    saved = SavedGame.read(flags.load, flags.game_number) if flags.load else None
    had_a_seat = saved is not None and YOU in saved.players and "second" in saved.fields
    has_person = _is_human(flags.agent) or _is_human(flags.opponent) or (had_a_seat and flags.opponent is None)
    display = _choose_display(flags.display, has_person)
    named = None if flags.game is None else load_game(flags.game)
    if saved and named is None:
        named = saved.game()

    adviser = None
    if _is_human(flags.agent):
        if flags.level or flags.epsilon is not None:
            raise InputError("--level and --epsilon are for a trained agent, but with --agent human no agent plays")
        game = named or load_game(DEFAULT_GAME)
        require_flags(game)
        sides = [Side(name) for name in seat_names(game)] if game.players > 1 else [Side(YOU), Side(YOU)]
        adviser = _adviser(game, flags.search or 0)
    else:
        ours = open_or_default(flags.agent, named, flags.search or 0, or_baseline=saved is not None)
        game, sides = ours.game, _sides(ours, flags, display)
        plays_second = flags.seat == "second"
        if flags.seat is None and saved and game.players > 1 and YOU in saved.players and sides[0].name == YOU:
            plays_second = saved.record(game).seat(saved.players.index(YOU)) > 0
        if plays_second and game.players > 1:
            sides.reverse()

    aliases = view_of(game).aliases
    moves = read_transcript(game, flags.moves, flags.game_number, "--moves", aliases).moves if flags.moves else ""

    def opening(seed: int) -> Record:
        return saved.record(game, seed) if saved else read_moves(game, Record.new(game, seed), moves, aliases)

    session = PlaySession(game, sides, flags.seed, opening, every_game=not saved, adviser=adviser)
    if saved:
        saved.tell_of_forfeit()
    return session, display


def _is_human(name: str | None) -> bool:
    return name is not None and name.strip().lower() == "human"


def _sides(ours: NamedPlayer, flags: PlayFlags, display: str) -> list[Side]:
    """Return a person's side first if there is one, and otherwise that of `--agent`."""
    game, opponent = ours.game, flags.opponent
    if isinstance(ours, Agent):
        ours = for_play(ours, flags.level, flags.search, flags.epsilon)
        training = f"{ours.steps:,} steps" if ours.trained else "untrained"
        notice(f"Agent: {ours.name} ({training}; ε {ours.epsilon:g}; search {ours.search}).")
    elif flags.level or flags.epsilon:
        raise InputError(f"--level and --epsilon are for a trained agent, not a baseline or player like {ours.name}")
    if _is_human(opponent) or (opponent is None and game.players > 1 and display != "none"):
        return [Side(YOU), _side(ours)]
    if game.players == 1:
        if opponent is not None:
            raise InputError(f"{game.name} has one player: choose it with --agent, or play with --opponent human")
        return [_side(ours), Side(YOU)]
    if opponent is None:
        notice("With no window and no terminal, the agent plays itself; --opponent human reads moves from stdin.")
        return [_side(ours), _side(ours)]
    rival = open_player(opponent, game, same_board=True)
    if isinstance(rival, Agent):
        rival = for_play(rival, None, None, flags.epsilon)
    return [_side(ours), _side(rival)]


def _side(player: NamedPlayer) -> Side:
    """A run is called by the last part of its path."""
    return Side(Path(player.name).name or player.name, player)


def _adviser(game: Game, search: int) -> Agent | None:
    """Return the default agent for people's hints and review, if there is one for this board."""
    for name in filter(None, [latest_run(game), "pretrained"]):
        try:
            agent = open_player(name, game, same_board=True)
        except InputError:
            continue
        return for_play(agent, "hard", search) if isinstance(agent, Agent) else None
    return None


def _choose_display(asked: str | None, has_person: bool) -> str:
    if asked == "window":
        screen.require_display("--display window")
    if asked:
        return asked
    if screen.has_display():
        return "window"
    return "terminal" if has_person or (sys.stdin.isatty() and sys.stdout.isatty()) else "none"


def _open_display(
    display: str, session: PlaySession, view: View, games: int | None, leaving: contextlib.ExitStack
) -> Callable[[], None]:
    """Return the function that runs the session."""
    if display == "advice":
        return Advice(session, view).run
    if display != "window":
        if view.real_time and session.people:
            raise InputError(f"a person needs a window to play {session.game.name}, and --display {display} has none")
        return Terminal(session, view, boards=display == "terminal" and not view.real_time, games=games or 1).run
    window = Window(session, view, games, values=any(side.player for side in session.sides))

    def leave_at_once(kind: type[BaseException] | None, *_: object) -> None:
        """Python cannot stop a thread that is searching, and crashes if it exits around one."""
        if window.busy and kind in (None, KeyboardInterrupt):
            sys.stdout.flush()
            os._exit(130 if kind else 0)

    leaving.push(leave_at_once)
    return window.run


def _save(path: Path, session: PlaySession) -> None:
    record, players = session.latest
    if not record.actions and path.exists():
        notice(f"No move was made, so {path} is left as it was.")
        return
    save_record(path, session.game, record, players)
    notice(f"Saved the game in {path}.")
