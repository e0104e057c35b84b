"""`dqn-play --board`: advice on a game of 2048 that is played elsewhere."""

from pathlib import Path

from dqn_games.games.names import load_game
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play.advice import Advice, board_to_advise_on
from dqn_games.play.session import YOU
from dqn_games.players.agent import Agent
from dqn_games.players.levels import for_play
from dqn_games.players.names import open_or_default
from dqn_games.records.saved_game import save_record
from dqn_games.support.errors import InputError, notice
from dqn_games.support.files import check_output

# Flags that ask for what advice does anyway. It has no randomness, so any seed will do too.
_HARMLESS = {("display", "terminal"), ("display", "none"), ("opponent", "human"), ("games", "1"), ("epsilon", "0.0")}


def advise(
    board: str,
    game: str | None,
    agent: str | None,
    level: str | None,
    search: int | None,
    save: Path | None,
    seed: int | None,
    **others: object,
) -> None:
    for flag, value in others.items():
        if value is not None and (flag, str(value).strip().lower()) not in _HARMLESS:
            typed = f"--{flag.replace('_', '-')} {value}"
            raise InputError(f"--board gives advice in the terminal, so {typed} does not go with it")
    if save:
        check_output(save, [save.suffix[1:].lower()])  # a name of any ending will do
    named = load_game(game or "2048")
    if not isinstance(named, Twenty48):
        raise InputError(f"--board is for 2048; begin a game of {named.name} with --moves or --load")
    entrant = open_or_default(agent, named, search or 0)
    rules, player = entrant.game, entrant.player
    if not isinstance(player, Agent) or not isinstance(rules, Twenty48):
        raise InputError(f"advice needs a trained agent, not a baseline or player like {entrant.name}")
    player = for_play(player, level, search, epsilon=0)
    advice = Advice(rules, player, board_to_advise_on(rules, board))
    notice(f"Agent: {entrant.name} ({player.steps:,} steps; search {player.search}).")
    try:
        advice.run()
    finally:  # also on Ctrl-C
        if save and not advice.record.actions and save.exists():
            notice(f"No move was made, so {save} is left as it was.")
        elif save:
            save_record(save, rules, advice.record, [YOU])
            notice(f"Saved the game in {save}.")
