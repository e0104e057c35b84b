"""Opens an AGENT: stored weights, a baseline or a user's player, given by name or as an object.

A `Player` is anything that chooses moves. An `Agent` is a player that was trained. An `Entrant` is a player together
with its name and its game, which is what opening an AGENT gives.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from dqn_games.games.game import Game, Player
from dqn_games.players import baselines, own
from dqn_games.players.agent import Agent, check_search, unfinished
from dqn_games.players.folders import is_run, latest_run, read_stored, shipped_presets
from dqn_games.players.library_moves import moves_of, restricted
from dqn_games.players.process import PlayerFile
from dqn_games.players.spelling import Spelling, spelling
from dqn_games.runs import parts, stored
from dqn_games.runs.fingerprint import check_fingerprint
from dqn_games.runs.games import DEFAULT_GAME, load_game
from dqn_games.runs.identity import changed_code, code_of
from dqn_games.runs.own_network import NetworkLike, with_network
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, notice
from dqn_games.support.files import AnchoredPath, as_agent, user_path

AgentLike: TypeAlias = object
"""A name or a path, an Agent or an Entrant, a function of boards, or an object with `act(boards)`."""


@dataclass(frozen=True)
class Entrant:
    """`load_agent` gives one for a baseline or a user's player, so `act` and `q_values` are public."""

    name: str
    game: Game
    player: Player
    _rng: Rng = field(default_factory=lambda: np.random.default_rng(0), repr=False, compare=False)

    def act(self, boards: Any, legal: Any = None) -> Any:
        """int [N]: a legal move on each board. Ties are broken alike in every process."""
        state = restricted(self.game, unfinished(self.game, boards), legal)
        return moves_of(self.game, self.player.choose(state, self._rng) if len(state) else np.zeros(0, int))

    def q_values(self, boards: Any) -> Array:
        raise InputError(f"{self.name} is not a trained agent, so it has no Q-values")


def parsed(agent: AgentLike) -> AgentLike:
    """A name or a path becomes its Spelling, which every function here takes too. Any other AGENT stays as it is."""
    return spelling(agent) if isinstance(agent, str | os.PathLike) else agent


def open_player(agent: AgentLike, game: Game | None = None, search: int = 0) -> Entrant:
    """Open any AGENT. `game` is the one that the user named; the result's game has the agent's own board size."""
    agent = parsed(agent)
    if has_weights(agent, game):
        opened = open_agent(agent, game, search)
        return Entrant(agent.name if isinstance(agent, Entrant) else opened.name, opened.game, opened)
    if search or (isinstance(agent, Spelling) and agent.search):
        raise InputError(f"search needs a trained agent, and {name_of(agent)} is not one")
    if isinstance(agent, Entrant):
        return _moved_to(game or agent.game, agent)
    if isinstance(agent, Spelling) and not agent.player:
        game = game or load_game(baselines.homes()[baselines.family(agent.base)])
        return Entrant(agent.base.strip().lower(), game, baselines.make_baseline(agent.base, game))
    function: PlayerFile | Callable[..., Any]
    if isinstance(agent, Spelling) and agent.player:
        name, function = agent.base, PlayerFile(*agent.player)
    else:
        name, function = name_of(agent), own.function_of(agent)
    game = game or load_game(DEFAULT_GAME)
    return Entrant(name, game, own.OwnPlayer(name, game, function))


def open_opponent(agent: AgentLike, game: Game) -> Entrant:
    """Open an AGENT that must play on exactly this board."""
    opponent = open_player(agent, game)
    if opponent.game.board_title != game.board_title:
        raise InputError(f"{opponent.name} plays on a {opponent.game.board_title} board, not {game.board_title}")
    return opponent


def open_or_default(agent: AgentLike | None, game: Game | None, search: int = 0) -> Entrant:
    """With no AGENT, open the latest trained run, or else the strongest shipped agent."""
    if agent is not None:
        return open_player(agent, game, search)
    game = game or load_game(DEFAULT_GAME)
    if latest := latest_run(game):
        notice("Using your latest trained run; --agent chooses another, such as pretrained.")
        return open_player(latest, game, search)
    entrant = open_player("pretrained", game, search)
    notice("There is no trained run to use under checkpoints/, so the strongest shipped agent is used.")
    return entrant


def open_for_record(agent: AgentLike | None, game: Game | None, search: int = 0) -> Entrant:
    """As `open_or_default`, but a saved game opens even if no agent was trained for it."""
    if agent is not None or game is None or search:
        return open_or_default(agent, game, search)
    if latest_run(game) or shipped_presets(game.name):
        entrant = open_or_default(None, game)
        if entrant.game.board_title == game.board_title:
            return entrant
    baseline = "mcts:100" if game.players == 2 else "random"
    notice(f"No agent is trained for this game and board, so the baseline {baseline} is used; --agent chooses another.")
    return open_player(baseline, game)


def open_agent(
    agent: AgentLike, game: Game | None = None, search: int = 0, network: NetworkLike | None = None
) -> Agent:
    """Open an AGENT that has weights. `network` does what +FILE.py:function does."""
    if loaded := _loaded_agent(agent):
        if game and game.name != loaded.game.name:
            raise InputError(f"{loaded.name} is for {loaded.game.name}, not {game.name}")
        return replace(loaded, search=search) if search else loaded
    spelt = _weights_spelling(agent, game)
    name, state = read_stored(spelt.base, game)
    name += f"+{spelt.network}" if spelt.network else ""
    if spelt.search is not None:
        if search and search != spelt.search:
            raise InputError(
                f"{spelt.text} already says how far it searches, so do not also ask for a search of {search}"
            )
        name, search = f"{name}@{spelt.search}", spelt.search
    config = stored.config_of(state)
    game = parts.make_game(config, game)
    check_search(game, search)
    check_fingerprint(name, state, config, game)
    config = with_network(config, network or spelt.network, resumed=True)
    functions = [config.learner.for_play(game, config.network) for _ in state["agents"]]
    for function, saved in zip(functions, state["agents"].values(), strict=True):
        function.set_state(saved["q"])
    if not (trained := stored.updates_of(state) > 0):
        notice(f"{name} is untrained: its run stopped before learning started.")
    origin = stored.origin_of(state)
    code = code_of(config, game, None, origin)
    if names := changed_code(origin, code).get("network"):
        notice(f"The network's code has changed since {name} was trained, in {names}. The agent may play badly.")
        origin["code"] = {**origin["code"], "changed network": code["network"]}  # so it is not taken for its old self
    folder = AnchoredPath(user_path(spelt.base)) if is_run(spelt.base) else None
    steps, had_masks = stored.steps_of(state), state["had_masks"]
    return Agent(
        game, config, functions, name, steps, trained, search, folder=folder, origin=origin, had_masks=had_masks
    )


def read_weights(agent: AgentLike, game: Game | None) -> tuple[str, NestedDict]:
    """Return the full name of an AGENT's stored weights, and their weights-only state. No code is run."""
    if (loaded := _loaded_agent(agent)) and loaded.folder:
        return read_stored(as_agent(loaded.folder.now()), game)
    return read_stored(_weights_spelling(agent, game).base, game)


def has_weights(agent: AgentLike, game: Game | None) -> bool:
    agent = parsed(agent)
    if isinstance(agent, Spelling):
        return not agent.player and not baselines.is_baseline(agent.base, game)
    return _loaded_agent(agent) is not None


def name_of(agent: AgentLike) -> str:
    agent = parsed(agent)
    if isinstance(agent, Spelling):
        return agent.text
    return agent.name if isinstance(agent, Entrant | Agent) else own.name_of(agent)


def _loaded_agent(agent: AgentLike) -> Agent | None:
    player = agent.player if isinstance(agent, Entrant) else agent
    return player if isinstance(player, Agent) else None


def _weights_spelling(agent: AgentLike, game: Game | None) -> Spelling:
    agent = parsed(agent)
    if not has_weights(agent, game):
        what = "a baseline" if isinstance(agent, Spelling) and not agent.player else "not a trained agent"
        raise InputError(f"{name_of(agent)} is {what}, and has no weights")
    return agent if isinstance(agent, Spelling) else spelling(name_of(agent))


def _moved_to(game: Game, entrant: Entrant) -> Entrant:
    """A baseline or a user's player can follow its opponent to another game or board."""
    if isinstance(entrant.player, own.OwnPlayer):
        return Entrant(entrant.name, game, own.OwnPlayer(entrant.name, game, entrant.player.function))
    if baselines.is_baseline(entrant.name, entrant.game):
        return Entrant(entrant.name, game, baselines.make_baseline(entrant.name, game))
    return entrant
