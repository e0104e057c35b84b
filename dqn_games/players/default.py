"""Who plays, or judges, when no agent is named."""

from dqn_games.games.contract import Game
from dqn_games.games.names import DEFAULT_GAME, load_game
from dqn_games.players.folders import latest_run
from dqn_games.players.names import AgentLike, Entrant, open_player
from dqn_games.support.errors import notice


def open_or_default(agent: AgentLike | None, game: Game | None, search: int = 0) -> Entrant:
    if agent is not None:
        return open_player(agent, game, search)
    game = game or load_game(DEFAULT_GAME)
    if latest := latest_run(game):
        notice("Using your latest trained run; --agent chooses another, such as pretrained.")
        return open_player(latest, game, search)
    entrant = open_player("pretrained", game, search)
    notice("There is no trained run to use under checkpoints/, so the strongest shipped agent is used.")
    return entrant
