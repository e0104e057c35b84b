"""Use mode: who plays whom, and on what."""

import os
import sys
from pathlib import Path

from dqn_games.display import screen
from dqn_games.display.recording import Recording
from dqn_games.display.sitting import Side, Sitting
from dqn_games.display.terminal import Terminal
from dqn_games.display.window import Window
from dqn_games.errors import InputError, notice
from dqn_games.files import check_output
from dqn_games.games.names import load_game
from dqn_games.players.agent import Agent
from dqn_games.players.levels import for_play
from dqn_games.players.names import Entrant, latest_run, open_opponent, open_player


def use(
    game: str | None,
    agent: str | None,
    opponent: str | None,
    seat: str,
    games: int | None,
    level: str | None,
    search: int | None,
    epsilon: float | None,
    seed: int | None,
    display: str | None,
    record: Path | None,
) -> None:
    if record:
        check_output(record, ["gif"])
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise InputError(f"--epsilon is a share from 0 to 1, not {epsilon}")
    human = opponent is not None and opponent.strip().lower() == "human"
    display = _display(display, human)
    name, rules, player = _open(agent, game, search or 0)
    if isinstance(player, Agent):
        player = for_play(player, level, search, epsilon)
        state = f"{player.steps:,} steps" if player.trained else "untrained"
        notice(f"Agent: {name} ({state}; ε {player.epsilon:g}; search {player.search}).")
    elif level or epsilon:
        raise InputError(f"--level and --epsilon are for a trained agent, and {name} is a baseline")

    ours, person = Side(_short(name), player), Side("You")
    if human or (opponent is None and rules.players == 2 and display != "none"):
        sides = [person, ours]
    elif rules.players == 1:
        if opponent is not None:
            raise InputError(f"{rules.name} has one player: choose it with --agent, or play with --opponent human")
        sides = [ours, person]
    elif opponent is None:
        notice("With no window and no terminal, the agent plays itself; --opponent human reads moves from stdin.")
        sides = [ours, Side(ours.name, player)]
    else:
        other = open_opponent(opponent, rules)
        rival = for_play(other.player, None, 0, epsilon) if isinstance(other.player, Agent) else other.player
        sides = [ours, Side(_short(other.name), rival)]
    sitting = Sitting(rules, sides[::-1] if seat == "second" and rules.players == 2 else sides, seed)

    recording, window = record and Recording(sitting), Window(sitting, games)
    try:
        if display == "window":
            window.run()
        else:
            Terminal(sitting, boards=display == "terminal").run(games or 1)
    finally:
        if record and recording:
            recording.save(record)
    if window.busy:  # Python cannot stop a thread that is searching, and crashes if it exits around one
        sys.stdout.flush()
        os._exit(0)


def _display(asked: str | None, human: bool) -> str:
    if asked == "window":
        screen.require_display("--display window")
    if asked:
        return asked
    if screen.has_display():
        return "window"
    return "terminal" if human or (sys.stdin.isatty() and sys.stdout.isatty()) else "none"


def _open(agent: str | None, game: str | None, search: int) -> Entrant:
    if agent is not None:
        return open_player(agent, None if game is None else load_game(game), search)
    rules = load_game(game or "connect4")
    if latest := latest_run(rules):
        notice("Playing your latest trained run; --agent chooses another, such as pretrained.")
        return open_player(latest, rules, search)
    entrant = open_player("pretrained", rules, search)
    notice("There is no trained run under checkpoints/, so the strongest shipped agent plays.")
    return entrant


def _short(name: str) -> str:
    return Path(name).name or name
