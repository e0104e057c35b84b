"""The commands as functions. Each imports what it needs when it is called, and bad input raises ValueError."""

import gc
import numbers
import os
import signal
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from dqn_games.games.game import Game
from dqn_games.own.calls import cause_of
from dqn_games.support.errors import InputError, RunError, called_from_python, notice
from dqn_games.support.files import as_agent, user_path
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import count_of, seconds_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dqn_games.evaluation.card import Card
    from dqn_games.evaluation.compare import Comparison
    from dqn_games.play.analysis import Written
    from dqn_games.players.agent import Agent, NamedPlayer
    from dqn_games.players.names import AgentLike
    from dqn_games.runs.own_code import LearnerLike, NetworkLike
    from dqn_games.tournaments.round_robin import Agents
    from dqn_games.tournaments.standings import Standings

PathLike: TypeAlias = str | os.PathLike[str]
Runs: TypeAlias = "Iterable[PathLike | Agent] | PathLike | Agent"
GameLike: TypeAlias = object
"""A name, a batched game, a plain class, or a Gymnasium environment: an object, its class, or a function for one."""

_LAST_SEED = 2**63 - 1


def train(
    game: GameLike | None = None,
    preset: str | None = None,
    run: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    config: PathLike | None = None,
    network: "NetworkLike | None" = None,
    learner: "LearnerLike | None" = None,
    init: "AgentLike | None" = None,
    resume: PathLike | bool | None = None,
    max_time: float | str | None = None,
    budget: float | str | None = None,
    callback: Callable[[dict[str, float]], object] | None = None,
) -> "Agent":
    """Train by self-play, as `dqn-train` does, and return the agent. Its `name` is its run folder.

    `game` is a name, a game's class or object, or a Gymnasium environment, its class, or a function that makes one.
    `settings` takes the dotted keys of `--set`, and `config` a TOML file. `resume` is a run folder, or True for `run`.
    `max_time` and `budget` are in seconds, or a text such as "10m". `callback(row)` gets each row of metrics, and stops
    the run by returning False. `learner` is a subclass of `DQN`. An interrupt saves the run before it is raised.
    """
    from dqn_games.players.agent import Agent
    from dqn_games.players.names import open_player
    from dqn_games.training import trainer

    callback_exits = False

    def wants_more(row: dict[str, float]) -> bool:
        nonlocal callback_exits
        try:
            answer = callback(dict(row)) if callback else None
        except StopIteration:
            return False
        except SystemExit:
            callback_exits = True
            raise
        return answer is not False and answer is not np.False_

    with called_from_python():
        if callback is not None and not callable(callback):
            raise InputError(f"callback is a function of a row of metrics, not {callback!r:.80}")
        if config is not None and preset is not None:
            raise InputError('`preset` cannot go with `config`; write preset = "NAME" in the file')
        if resume is True:
            if run is None:
                raise InputError("resume=True needs the folder too, as run=...")
            run, resume = None, run
        changes = _dotted(settings or {})
        if preset is not None:
            changes["preset"] = preset
        config_file, folder = _path(config), _path(run)
        resumed = None if resume is False else _path(resume)
        allowed = None if budget is None else seconds_of(budget)
        seconds = None if max_time is None else seconds_of(max_time)
        request = trainer.Request(
            _game(game), changes, config_file, folder, init, resumed, network, learner, allowed, seconds
        )
        try:
            trained, stopped_by = trainer.train(request, wants_more=wants_more)
        except SystemExit as error:
            if callback_exits:  # the caller may end their own program
                raise
            raise RunError(f"the game called sys.exit ({cause_of(error)})") from error
    path, rules = trained.folder.path, trained.game
    notice(trainer.summary(trained))
    del trained
    gc.collect()  # a graph is full of cycles, which would hold its weights and the replay for a long time
    if stopped_by:
        notice(f"dqn_games.load_agent({as_agent(path)!r}) opens it, and train(resume={str(path)!r}) continues it.")
        signal.raise_signal(stopped_by)  # it was only held back until the run was saved
    agent = open_player(as_agent(path) if str(path).startswith("~") else path, rules, network=network)
    assert isinstance(agent, Agent)
    return agent


def evaluate(
    agent: "AgentLike",
    game: GameLike | None = None,
    opponents: "Iterable[AgentLike] | AgentLike" = (),
    games: int = 200,
    *,
    opening_moves: int | None = None,
    positions: Iterable[PathLike] | PathLike = (),
    search: int = 0,
    seed: int = 0,
    balance: bool = False,
    epsilon: float = 0.0,
) -> "Card":
    """Return the report card: the dict of `dqn-eval --json`, which prints and displays as a table.

    An agent is a name that the commands take, an object with `act(boards)`, or such a function. `opponents` replaces
    the game's ladder. `balance` adds how often each seat wins when the agent plays itself. `epsilon` is the share of
    the agent's moves that are random. `game` may be any game with the spaces that the agent was trained on.
    """
    from dqn_games.players.names import open_player

    card_of = _card_maker(opponents, games, opening_moves, positions, seed, balance, epsilon)
    player = open_player(agent, _game(game), _count("search", search, 0, 10**13))
    with waiting("Evaluating"):
        return card_of(player)


def compare(
    agents: "Iterable[AgentLike] | Mapping[str, AgentLike]",
    game: GameLike | None = None,
    opponents: "Iterable[AgentLike] | AgentLike" = (),
    games: int = 200,
    *,
    opening_moves: int | None = None,
    positions: Iterable[PathLike] | PathLike = (),
    search: int = 0,
    seed: int = 0,
    balance: bool = False,
    epsilon: float = 0.0,
) -> "Comparison":
    """Evaluate several agents: the dict of `dqn-eval A B --json`, which prints and displays as one table.

    `agents` is a list, or a dict by name. The other arguments are those of `evaluate`. Runs that differ only in seed
    share a row, and an agent that fails gets a row with the reason.
    """
    from dqn_games.evaluation.compare import compare_agents
    from dqn_games.players.names import name_of

    card_of = _card_maker(opponents, games, opening_moves, positions, seed, balance, epsilon)
    search = _count("search", search, 0, 10**13)
    if isinstance(agents, Mapping):
        by_name = [(str(name), agent) for name, agent in agents.items()]
    else:
        by_name = [(name_of(agent), agent) for agent in _several(agents)]
    with waiting("Evaluating"):
        return compare_agents(by_name, _game(game), search, card_of)


def tournament(
    agents: "Agents",
    game: GameLike | None = None,
    games: int = 100,
    *,
    opening_moves: int | None = None,
    move_time: float | str = 5.0,
    seed: int = 0,
    submissions: PathLike | None = None,
    save: PathLike | None = None,
) -> "Standings":
    """Play a round robin, and return the dict of `dqn-tournament --json`, which displays as tables.

    `agents` is a list, or a dict by name. `games` is for each pair, and `move_time` for each call of a user's player.
    `submissions` is a folder of further entries, and `save` a new folder in which to keep the games.
    """
    from dqn_games.tournaments.round_robin import hold_tournament

    games, seed = _count("games", games, 1, 10_000), _count("seed", seed, 0, _LAST_SEED)
    opening, seconds = _opening(opening_moves), seconds_of(move_time)
    handed_in, kept = _path(submissions), _path(save)
    with waiting("Playing the tournament"):
        return hold_tournament(agents, _game(game), games, opening, seconds, seed, handed_in, kept)


def analyze(
    agent: "AgentLike | None" = None,
    moves: "Written | None" = None,
    *,
    game: GameLike | None = None,
    load: PathLike | None = None,
    board: "Written | None" = None,
    search: int = 0,
    game_number: int | None = None,
) -> dict[str, Any]:
    """Return the dict of `dqn-analyze --json`, for the position after `moves`, for a saved game, or for a `board`."""
    from dqn_games.play.analysis import study

    number = None if game_number is None else _count("game_number", game_number, 1, 10**13)
    with called_from_python(), waiting("Analysing"):
        search = _count("search", search, 0, 10**13)
        return study(agent, _game(game), moves, load, board, search, number).as_json()


def plot(
    runs: "Runs | Mapping[str, Runs]", output: PathLike | None = None, *, metrics: Iterable[str] | str = ()
) -> "Figure":
    """Draw the learning curves of run folders, or of agents that `train` gave. `output` names a file to write.

    `runs` may be a dict by label, and a text may be LABEL=RUN. Runs with one label share a band. `metrics` chooses the
    panels, such as "score". The figure is not made through pyplot, so `plt.show()` does not open it.
    """
    from dqn_games.evaluation.plots import LabelledRun, plot_labelled, runs_named
    from dqn_games.players.agent import Agent

    def named_by(run: "PathLike | Agent") -> list[LabelledRun]:
        if isinstance(run, str):
            return runs_named(run)
        if not isinstance(run, Agent):
            return [LabelledRun("", user_path(run))]
        if run.folder is None:
            raise InputError(f"{run.name} is not a run folder, so it has no curves")
        return [LabelledRun("", run.folder)]

    labelled = []
    by_label = runs if isinstance(runs, Mapping) else {"": runs}
    for label, sharing in by_label.items():
        for run in _several(sharing):
            labelled += [LabelledRun(str(label) or one.label, one.path) for one in named_by(run)]
    if not labelled:
        raise InputError("there is no run to plot")
    return plot_labelled(labelled, [str(metric) for metric in _several(metrics)], _path(output))


def load_agent(
    agent: "AgentLike", game: GameLike | None = None, search: int = 0, *, network: "NetworkLike | None" = None
) -> "NamedPlayer":
    """Open any AGENT for `act(boards)`. A trained one has `q_values(boards)` too.

    `game` is a name that `--game` takes, a Game or an environment; it defaults to the agent's own, else "connect4".
    `search` is the number of positions that `act` may evaluate for a move. `network` is the function that made the
    run's Keras network, if it has one. Bad input raises ValueError.
    """
    from dqn_games.players.names import open_player
    from dqn_games.runs.games import let_go

    player = open_player(agent, _game(game), search, network=network)
    let_go(player.game)  # the user will now make their own environment, and a simulator may allow only one
    return player


def _card_maker(
    opponents: object,
    games: int,
    opening_moves: int | None,
    positions: object,
    seed: int,
    balance: bool,
    epsilon: float,
) -> "Callable[[NamedPlayer], Card]":
    """Check the arguments that `evaluate` and `compare` share, and return a function that measures one player."""
    from dqn_games.evaluation.card import SolvedPositions, read_positions, report_card
    from dqn_games.runs.games import let_go

    games, seed = _count("games", games, 1, 1_000_000), _count("seed", seed, 0, _LAST_SEED)
    if not isinstance(epsilon, numbers.Real) or not 0 <= float(epsilon) <= 1:
        raise InputError(f"epsilon is a share from 0 to 1, not {epsilon!r:.80}")
    opening, others, files = _opening(opening_moves), _several(opponents), _several(positions)
    solved: list[SolvedPositions] = []

    def card_of(player: "NamedPlayer") -> "Card":
        if not solved:  # solving them may take minutes, so it is done once
            solved.extend([read_positions(user_path(path), player.game) for path in files])
        try:
            return report_card(player, others, games, opening, solved, seed, balance, float(epsilon))
        finally:
            let_go(player.game)  # this ends an environment's processes, and frees a simulator that allows one copy

    return card_of


def _game(game: GameLike | None) -> Game | None:
    from dqn_games.runs.games import is_environment_like, load_game

    if is_environment_like(game):
        return load_game(game)
    if hasattr(game, "act") and not (isinstance(game, Game) or hasattr(game, "legal_moves")):
        raise InputError("`game` was given an agent; an agent goes in `opponents` or `init`")
    if isinstance(game, type) and not issubclass(game, Game):
        from dqn_games.games.plain.game import PlainGame

        return load_game(PlainGame(game))
    if not isinstance(game, type | Game) and hasattr(game, "legal_moves"):
        raise InputError(f"a plain game is given as its class, so write {type(game).__name__} without the brackets")
    if isinstance(game, type):
        raise InputError(f"a game is a name or an object, so write {game.__name__}()")
    return None if game is None else load_game(game)


def _count(name: str, value: object, low: int, high: int) -> int:
    try:
        return count_of(value, low, high)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _opening(moves: int | None) -> int | None:
    return None if moves is None else _count("opening_moves", moves, 0, 100)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else user_path(path)


def _several(items: Any) -> list[Any]:
    """One thing stands for a list of one."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings as TOML would give them: a table's keys are spelled out, and NumPy's numbers are Python's."""
    from dqn_games.runs.settings import flatten

    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return as_agent(Path(value))
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        return [*map(plain, value)] if isinstance(value, list | tuple) else value

    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise InputError('settings is a dict of dotted keys, such as {"learner.gamma": 0.95}')
    return {key: plain(value) for key, value in flatten(settings)}
