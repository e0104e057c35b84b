"""Builds the game, networks and learners that a config names, once it has checked that they fit together.

A user's own network and learner are code, so they are not in the config. They are passed beside it, as `own`.
"""

import contextlib
import math
import re
from pathlib import Path
from typing import cast

import numpy as np
import psutil

from dqn_games.games.encoders import Encoder, encoder_of, planes_of
from dqn_games.games.game import Game, with_games_at_once
from dqn_games.games.moves import require_no_secret
from dqn_games.games.statistics import first_position, game_statistics
from dqn_games.learners import returns
from dqn_games.learners.afterstate import GAMES_A_THREAD, AfterstateLearner, AfterstateQ, FittedValue, NeuralValue
from dqn_games.learners.dqn import DQN, TabularQ
from dqn_games.learners.replay import FrameReplay, PrioritisedFrameReplay, PrioritisedReplay, Replay
from dqn_games.learners.self_play import KEPT, Learner, Restarts, SelfPlay
from dqn_games.learners.settings import AfterstateSettings, DQNSettings, ReplaySettings, ReturnsSettings
from dqn_games.learners.transitions import AllMoves, PendingMoves, SeatMoves
from dqn_games.networks import keras
from dqn_games.networks.backends import load_tensorflow
from dqn_games.networks.contract import QFunction
from dqn_games.networks.graph import Network
from dqn_games.networks.neural import NumpyNetwork, input_shape
from dqn_games.networks.settings import DescribedSettings, KerasSettings, NeuralSettings, TableSettings, TuplesSettings
from dqn_games.networks.table import QTable
from dqn_games.networks.tuples import MAX_CELLS, TupleNetwork
from dqn_games.runs.games import game_from
from dqn_games.runs.own_code import NO_OWN_CODE, OwnCode, check_stored_network, learner_class, named_network
from dqn_games.runs.settings import Config, GymSettings
from dqn_games.support.arrays import Rng
from dqn_games.support.errors import InputError, flag, unknown
from dqn_games.support.settings import gigabytes
from dqn_games.support.threads import Team

GAME_STREAM, LEARNER_STREAM, EVALUATION_STREAM = range(3)
CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_LARGEST_TABLE = 2**30  # bytes


def stream(config: Config, *key: int) -> Rng:
    """Return one of the independent random streams that the run's seed feeds."""
    return np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=key))


def device(config: Config) -> str:
    """Return where the network trains."""
    return str(load_tensorflow().device()) if isinstance(config.network, NeuralSettings) else "CPU"


# Building


def make_game(config: Config, named: Game | None = None) -> Game:
    return with_games_at_once(game_from(config.game, named), config.parallel_games)


def make_self_play(config: Config, game: Game, own: OwnCode = NO_OWN_CODE) -> SelfPlay:
    """Make the learners, with new weights, and the games that they will play."""
    settings, learners, rng = config.learner, make_learners(config, game, own), stream(config, GAME_STREAM)
    if isinstance(settings, AfterstateSettings) and settings.restart_after:
        return Restarts(game, learners, config.parallel_games, rng, settings.restart_after)
    return SelfPlay(game, learners, config.parallel_games, rng, settings.reward)


def make_learners(config: Config, game: Game, own: OwnCode = NO_OWN_CODE) -> list[Learner]:
    settings, games = config.learner, config.parallel_games
    if isinstance(settings, DQNSettings):
        return list(_make_dqns(config, settings, game, own))
    rng = stream(config, LEARNER_STREAM, 0)
    if isinstance(settings, ReturnsSettings):
        return [returns.ReturnsLearner(settings, game, _make_network(config, game, own, rng), games, rng)]
    if isinstance(config.network, TuplesSettings):
        team = Team(config.threads if games >= 2 * GAMES_A_THREAD else 1)
        tuples = TupleNetwork(config.network, game, settings.coherence, team)
        return [AfterstateLearner(settings, game, tuples, games, team)]
    value = FittedValue(game, _make_network(config, game, own, rng))
    return [AfterstateLearner(settings, game, value, games, Team(1))]  # the network has threads of its own


def make_q_function(config: Config, game: Game, own: OwnCode = NO_OWN_CODE) -> QFunction:
    """Make a Q-function that only plays. Its `set_state` takes the weights of one of the config's learners."""
    check_stored_network(config, own)
    settings, outputs = config.network, _output_count(config, game)
    network: QFunction
    match settings:
        case TableSettings():
            return QTable(game)
        case TuplesSettings():
            _check_tuples(settings, game)
            return AfterstateQ(game, TupleNetwork(settings, game))
        case KerasSettings():
            network = keras.PlayingKerasNetwork(settings, named_network(settings, own), game, outputs)
        case _:
            network = NumpyNetwork(settings, game, outputs)
    if isinstance(config.learner, AfterstateSettings):
        return AfterstateQ(game, NeuralValue(game, network))
    if isinstance(config.learner, ReturnsSettings):
        return returns.q_function_of(config.learner, game, network)
    return network


def _make_network(config: Config, game: Game, own: OwnCode, rng: Rng) -> Network:
    """Make a neural network that trains. It gets its learner's share of the threads."""
    settings, outputs = config.network, _output_count(config, game)
    for_the_games = int(config.learner.overlap)
    threads = max(1, (config.threads - for_the_games) // learner_count(config, game))
    if isinstance(settings, KerasSettings):
        return keras.KerasNetwork(settings, named_network(settings, own), game, outputs, rng, threads)
    assert isinstance(settings, DescribedSettings)
    return Network(settings, game, outputs, rng, threads)


def _make_dqns(config: Config, settings: DQNSettings, game: Game, own: OwnCode) -> list[DQN]:
    is_tabular = isinstance(config.network, TableSettings)
    agent_class = learner_class(config, own, base=TabularQ if is_tabular else DQN)
    agents = []
    for seat in range(learner_count(config, game)):
        rng, agent = stream(config, LEARNER_STREAM, seat), agent_class()
        network = cast(Network, QTable(game)) if is_tabular else _make_network(config, game, own, rng)
        replay = _make_replay(config, settings, network.encoder)
        pending = _make_pending(settings, config.parallel_games, network.encoder, seat)
        agent.setup(settings, game, network, replay, pending, rng)
        agents.append(agent)
    for agent, rival in zip(agents, reversed(agents), strict=True):
        if isinstance(agent.pending, SeatMoves):
            agent.pending.rival = rival.q.values
    return agents


def _make_pending(settings: DQNSettings, games: int, encoder: Encoder, seat: int) -> PendingMoves:
    n_step, gamma, useless_moves = settings.n_step, settings.gamma, settings.useless_moves
    if settings.both_seats:
        return AllMoves(games, encoder, n_step, gamma, useless_moves)
    return SeatMoves(games, encoder, n_step, gamma, useless_moves, seat, settings.bootstrap_terminal)


def _make_replay(config: Config, settings: DQNSettings, encoder: Encoder) -> Replay:
    size = settings.buffer_size
    records_in_the_run = settings.schedule_steps // learner_count(config, encoder.game)
    priorities = (settings.priority, settings.importance, records_in_the_run)
    if not encoder.sees_frames:
        return PrioritisedReplay(size, *priorities) if settings.priority else Replay(size)
    replay = PrioritisedFrameReplay(size, *priorities) if settings.priority else FrameReplay(size)
    stack = encoder.example().shape[1:]
    replay.share_frames(stack, recent=4 * config.parallel_games * (stack[0] + settings.n_step))
    return replay


def learner_count(config: Config, game: Game) -> int:
    """Return how many learners a run has: one for each seat, or one for all."""
    one_for_each_seat = isinstance(config.learner, DQNSettings) and not config.learner.both_seats
    return game.players if one_for_each_seat else 1


def _output_count(config: Config, game: Game) -> int:
    if isinstance(config.learner, ReturnsSettings):
        return returns.output_count(config.learner, game)
    return 1 if isinstance(config.learner, AfterstateSettings) else game.actions


# Checking. None of this loads TensorFlow, unless the network is the user's own.


def check(config: Config, game: Game, own: OwnCode = NO_OWN_CODE, resumed: bool = False) -> None:
    """Refuse settings that do not fit each other, the game or this machine. A stored run goes on as it began."""
    learner = config.learner
    if isinstance(learner, ReplaySettings) and learner.batch_size > learner.buffer_size:
        raise InputError(f"learner: batch_size {learner.batch_size} is larger than buffer_size {learner.buffer_size}")
    match learner:
        case DQNSettings():
            _check_dqn(config, learner, game)
        case ReturnsSettings():
            _check_returns(config, learner, game)
        case AfterstateSettings():
            _check_afterstate(config, learner, game)
    _check_network(config, game)
    if not resumed:
        _check_new_run(config, game, own)
    _check_memory(config, game, own)


def _check_dqn(config: Config, settings: DQNSettings, game: Game) -> None:
    if settings.epsilon_final > settings.epsilon_initial:
        raise InputError("learner: epsilon_final is above epsilon_initial, but ε only falls")
    if settings.double and not settings.target_every:
        raise InputError("learner: double needs a target network; set learner.target_every, for example to 1000")
    if settings.target_share < 1 and not settings.target_every:
        raise InputError("learner: target_share needs a target network; set learner.target_every, for example to 1")
    if settings.epochs and settings.priority:
        raise InputError("learner: priority cannot be used with the whole-output fit; set learner.epochs = 0")
    if settings.epochs and settings.optimizer != "adam":
        raise InputError("learner: the whole-output fit uses Adam; set learner.epochs = 0 for another optimizer")
    if settings.both_seats and settings.bootstrap_terminal:
        raise InputError("learner: bootstrap_terminal needs a learner per seat, since nobody moves in a finished game")
    if settings.reward not in game.shapings():
        raise unknown("learner.reward", settings.reward, game.shapings())
    if settings.longest_repeat > 1 and game.players > 1:
        raise InputError("learner.longest_repeat is for games of one player")
    if settings.end_penalty and game.players > 1:
        raise InputError("learner.end_penalty is for games of one player")
    if settings.useless_moves and not game.plays_useless_moves:
        raise InputError(f"learner.useless_moves is for 2048; {game.name} cannot play an illegal move")

    network = config.network
    if isinstance(network, TuplesSettings):
        raise InputError("the dqn learner needs a neural network or a table, not network.kind tuples")
    if isinstance(network, TableSettings):
        if settings.target_every or settings.epochs or settings.loss != "squared" or settings.optimizer != "adam":
            raise InputError("learner.target_every, epochs, loss and optimizer are for networks, not a table")
        if settings.gap_share:
            raise InputError("learner.gap_share is for networks, not a table")
        if settings.learning_rate > 1:
            raise InputError("a table's learner.learning_rate is α, which is at most 1")
    elif settings.gap_share and network.atoms > 1:
        raise InputError("learner.gap_share does not suit network.atoms; set learner.gap_share = 0")
    elif settings.epochs and (network.atoms > 1 or network.noise):
        raise InputError("network.atoms and network.noise do not suit the whole-output fit; set learner.epochs = 0")


def _check_returns(config: Config, settings: ReturnsSettings, game: Game) -> None:
    network = _plain_neural_network(config)
    if settings.horizon == 0 and not game.longest_duel:
        raise InputError(f"learner.horizon = 0 is for connect4, not {game.name}; any game takes one from 1 to 64")
    if settings.horizon == 0 and settings.values != "moves":
        raise InputError('learner.horizon = 0 needs learner.values = "moves"')
    if settings.every_move and not game.rewinds:
        raise InputError(f"learner.every_move tries every move, and {game.name} cannot take one back")
    if settings.values == "positions":
        if not settings.every_move:
            raise InputError('without learner.every_move, learner.values must be "moves" or "cells"')
        if game_statistics(game).chance:
            raise InputError(f'{game.name} has chance in it, so learner.values must be "moves"')
        if network.mirror and game.is_opaque:
            raise InputError(
                f"network.mirror needs a mirrored or rotated board to try moves on, and {game.name} cannot make one"
            )
    if settings.values == "cells":
        if settings.every_move or network.encoder != "grid":
            raise InputError('learner.values = "cells" needs network.encoder = "grid" and learner.every_move = false')
        if not planes_of(game).grid.has_moves_at_cells:
            raise InputError(
                f'learner.values = "cells" needs moves that are made at cells, unlike those of {game.name}'
            )


def _check_afterstate(config: Config, settings: AfterstateSettings, game: Game) -> None:
    if not game.has_afterstates or game.extra_values:
        raise InputError(f"the afterstate learner needs afterstates, which {game.name} does not offer")
    if not isinstance(config.network, TuplesSettings):
        _plain_neural_network(config)
        if settings.coherence:
            raise InputError("learner.coherence is for network.kind tuples; set it to false")


def _plain_neural_network(config: Config) -> NeuralSettings:
    """Return the network's settings, unless they have what only the DQN can train."""
    network, kind = config.network, config.learner.kind
    if not isinstance(network, NeuralSettings):
        raise InputError(f"the {kind} learner needs a neural network, not network.kind {network.kind}")
    if network.atoms > 1 or network.noise:
        raise InputError(f"network.atoms and network.noise are for the dqn learner, not {kind}")
    if network.normalize_inputs or network.normalize_returns:
        raise InputError(f"the network.normalize settings are for the dqn learner, not {kind}")
    return network


def _check_network(config: Config, game: Game) -> None:
    """A described network checks the shapes of its input and output itself, in `models.py`."""
    settings = config.network
    if isinstance(settings, TuplesSettings):
        _check_tuples(settings, game)
    elif isinstance(settings, TableSettings):
        if _table_bytes(game) > _LARGEST_TABLE:
            raise InputError(
                f"a {game.board_title} board is too large for a table: it needs {gigabytes(_table_bytes(game))} "
                f"and the limit is {gigabytes(_LARGEST_TABLE)}; choose a smaller board or another preset"
            )
    else:
        encoder_of(game, settings.encoder)
        if settings.mirror and not game.symmetries:
            raise InputError(f"network.mirror needs symmetries, and {game.name} declares none")
    if isinstance(settings, DescribedSettings):
        if np.float32(settings.support[0]) >= np.float32(settings.support[1]):
            raise InputError("network: support is the lowest return and then a higher one, such as [-1, 1]")
        if settings.atoms > 1 and settings.output != "linear":
            raise InputError('network: with atoms, Q lies within the support already; set network.output = "linear"')


def _check_tuples(settings: TuplesSettings, game: Game) -> None:
    for cells in settings.cells:
        if not re.fullmatch("[0-9a-f]+", cells) or len(set(cells)) < len(cells):
            raise InputError(f"network: a tuple is distinct cells in hex, such as '0145', not '{cells[:20]}'")
        if int(max(cells), 16) >= math.prod(game.shape):
            raise InputError(f"network.cells names a cell outside the {game.board_title} board")
        if len(cells) > MAX_CELLS:
            raise InputError(f"network.cells: a tuple has at most {MAX_CELLS} cells")


def _check_new_run(config: Config, game: Game, own: OwnCode) -> None:
    """Refuse what would be ignored, or would give a wrong result."""
    learner, network = config.learner, config.network
    if isinstance(config.game, GymSettings):
        if config.eval.opponent != "random":
            raise InputError("eval.opponent is for games of two players, and an environment has one")
        view = (config.game.frame_size, config.game.reduction, config.game.colour)
        if not config.game.frames and view != (60, "area", False):
            raise InputError(f"game.frame_size, reduction and colour are for frames; add {flag('preset')} pixels")
        if isinstance(learner, ReplaySettings) and learner.augment:
            raise InputError("learner.augment needs a game with symmetries, and an environment has none")
    if isinstance(learner, ReturnsSettings) and learner.values == "positions":
        require_no_secret(game, 'learner.values = "positions"', "use --set learner.values=moves")
    if isinstance(network, KerasSettings):
        named_network(network, own).check(input_shape(network, game), _output_count(config, game))


# Memory. Each estimate gives roughly the bytes of one learner, by the setting that governs them.


def memory_available() -> int:
    """Return the machine's memory, or a container's limit, which psutil does not know of."""
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no such container, or "max"
            limits.append(int(path.read_text()))
    return min(limits)


def _check_memory(config: Config, game: Game, own: OwnCode) -> None:
    each = _network_memory(config, game, own) | _learner_memory(config, game)
    if isinstance(config.learner, AfterstateSettings):  # its batch is a move in each game
        each["parallel_games"] += each.pop("learner.batch_size", 0)
    needed, available = learner_count(config, game) * sum(each.values()), memory_available()
    if needed > available:
        raise InputError(
            f"these settings need {gigabytes(needed)} of memory and this machine has {gigabytes(available)}; "
            f"most of it is for {max(each, key=each.__getitem__)}"
        )


def _learner_memory(config: Config, game: Game) -> dict[str, int]:
    """What is saved counts twice, since saving and resuming hold a second copy."""
    settings, network, games = config.learner, config.network, config.parallel_games
    if isinstance(settings, AfterstateSettings):
        saved_boards = settings.horizon + (KEPT if settings.restart_after else 0)
        return {"parallel_games": games * (2 * saved_boards + 64) * math.prod(game.shape)}

    first = first_position(game)
    board = first.board.nbytes + first.extra.nbytes
    record = 2 * board + 4 * game.actions + 12
    each_game = 64 * (board + 4 * game.actions)
    if isinstance(settings, DQNSettings):
        if isinstance(network, NeuralSettings) and (encoder := encoder_of(game, network.encoder)).sees_frames:
            new_planes = 3 if config.flat().get("game.colour") else 1  # the replay holds each plane only once
            record = new_planes * encoder.example()[0, 0].nbytes + 200
    elif settings.values == "cells":
        record = 2 * (math.prod(game.shape) + game.actions)
        each_game = 2 * settings.horizon * record
    elif settings.every_move and settings.horizon:
        each_game = round(each_game * (1 + game_statistics(game).branching / 32))
    return {"learner.buffer_size": 2 * settings.buffer_size * record, "parallel_games": games * each_game}


def _network_memory(config: Config, game: Game, own: OwnCode) -> dict[str, int]:
    settings, outputs = config.network, _output_count(config, game)
    match settings:
        case TableSettings():
            return {"the table": _table_bytes(game)}
        case TuplesSettings():
            # An entry has a weight and two sums. Saving copies those in use, and puts a table at a time in order.
            sizes = [16 ** len(cells) for cells in settings.cells]
            return {"network.cells": 16 * sum(sizes) + 24 * max(sizes)}
        case KerasSettings():
            built = named_network(settings, own).build(input_shape(settings, game), outputs, seed=0)
            weights, activations = keras.sizes(built)
        case _:
            spec = NumpyNetwork(settings, game, outputs).spec
            weights, activations = spec.weight_count, spec.activation_count
    copies = 20 if settings.noise else 8  # for gradients, Adam and a target network
    batch = config.learner.batch_size if isinstance(config.learner, ReplaySettings) else config.parallel_games
    return {"the network's weights": 4 * copies * weights, "learner.batch_size": 4 * 2 * activations * max(batch, 256)}


def _table_bytes(game: Game) -> int:
    rows, _ = game.table_index()
    return 4 * rows * game.actions
