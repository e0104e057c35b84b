"""A run keeps a fingerprint of its game, so that it notices when a library or the user's file has changed the game.

The fingerprint describes a few seeded random games, position by position. To check it, the games are played again.
If they go the same way but look different, the agent's input means something else, and the run is refused. If they go
another way, the rules have changed, and the user gets a notice.
"""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.games.encoders import encoder_of
from dqn_games.games.moves import limited
from dqn_games.games.names import BUILT_IN
from dqn_games.networks.neural import NeuralKind
from dqn_games.runs.config import Config
from dqn_games.support.arrays import Array, NestedDict, random_choice
from dqn_games.support.errors import InputError, notice

_POSITIONS = 300  # no further game is started after this many
_MOST_GAMES = 24
_LONGEST_GAME = 100
_TOLERANCE = 1e-5  # another processor may round an observation differently


class _Games(NamedTuple):
    """The positions of the random games, end to end. A digest is a pair of numbers: see `_digest`."""

    game: Array  # [P], the number of the game that each position is in
    turn: Array  # [P], a checksum of the seat to move and its legal moves
    done: Array  # [P]
    reward: Array  # [P, 2], a digest of what the last move paid
    board: Array  # [P, 2], a digest of the board and its `extra`
    input: Array  # [P, 2], a digest of what the network or table is given


def take_fingerprint(config: Config, game: Game) -> NestedDict | None:
    """Return the fingerprint for a checkpoint. The built-in games never change, so they need none."""
    if isinstance(config.game, BUILT_IN):
        return None
    games, again = _play(config, game), _play(config, game)
    repeats = _go_alike(games, again) and _same(games.input, again.input).all()
    # A game that ignores its seed would always seem to have changed.
    return {"sizes": _sizes(config, game), "moves": _move_names(game), "games": games._asdict() if repeats else None}


def check_fingerprint(name: str, stored: NestedDict | None, config: Config, game: Game) -> None:
    """Compare `game` with the one that the agent `name` learned. Older runs have no fingerprint, and pass."""
    if stored is None:
        return

    def refusal(change: str) -> InputError:
        return InputError(
            f"{game.name} has changed since {name} was trained: {change}. "
            "Go back to the file or the library's version that it was trained with, or train a new agent"
        )

    for what, size in _sizes(config, game).items():
        if stored["sizes"].get(what, size) != size:
            raise refusal(f"its {what} was {stored['sizes'][what]} and is now {size}")
    moves = _move_names(game)
    if moves["set"] == stored["moves"]["set"] and moves["order"] != stored["moves"]["order"]:
        raise refusal("its moves are listed in another order, so the agent would choose the wrong ones")
    if stored["games"] is None:
        return

    then, now = _Games(**stored["games"]), _play(config, game)
    if not config.network.sees_pixels and (_encoder_has_changed(then, now) or _boards_are_written_otherwise(then, now)):
        raise refusal("the same positions now give the agent other numbers, so it would play badly")
    if not (_go_alike(then, now) and _same(then.reward, now.reward).all() and _same(then.board, now.board).all()):
        notice(
            f"{game.name} has changed since {name} was trained: the same moves now lead to other positions or rewards. "
            "The agent learned the old rules, and may play worse."
        )


def _encoder_has_changed(then: _Games, now: _Games) -> bool:
    """A position that is the same in every way gives another input."""
    count = min(len(then.game), len(now.game))
    same_position = (then.turn[:count] == now.turn[:count]) & (then.board[:count] == now.board[:count]).all(axis=1)
    return bool((same_position & ~_same(then.input[:count], now.input[:count])).any())


def _boards_are_written_otherwise(then: _Games, now: _Games) -> bool:
    """The boards differ, though there is good evidence that the games themselves are the same."""
    if not _go_alike(then, now):
        return False
    differs = ~_same(then.board, now.board) & ~then.done
    starts = np.diff(then.game, prepend=-1) > 0
    starts_vary = len(np.unique(then.board[starts, 0])) > starts.sum() / 2
    if not differs.any() or (starts_vary and not differs[starts].any()):
        return False  # many different starts are all written as before

    # Games that are all cut short, and always pay the same, would go alike under any rules. More must agree.
    changed_games = np.isin(then.game, then.game[differs])
    ended_alike = then.done[changed_games].any()
    paid_alike = _same(then.reward, now.reward).all() and len(np.unique(then.reward[changed_games, 0])) > 3
    repeats = _first_sightings(then)
    repeated_alike = np.array_equal(repeats, _first_sightings(now)) and len(np.unique(repeats)) < len(repeats) / 2
    return bool(ended_alike or paid_alike or repeated_alike)


def _go_alike(then: _Games, now: _Games) -> bool:
    """The same seats had the same legal moves, and the games ended at the same moments."""
    return all(np.array_equal(getattr(then, name), getattr(now, name)) for name in ("game", "turn", "done"))


def _first_sightings(games: _Games) -> Array:
    """For each position, the index of the first one with the same board."""
    _, first, which = np.unique(games.board[:, 0], return_index=True, return_inverse=True)
    return np.asarray(first[which])


def _play(config: Config, game: Game) -> _Games:
    """Games are played one at a time, since each may need an environment of its own."""
    rows: list[tuple[Any, ...]] = []
    encode = _input_of(config, game)
    for number in range(_MOST_GAMES):
        chance, choices = np.random.default_rng([number, 0]), np.random.default_rng([number, 1])
        state = game.start(1, chance)
        for length in range(1, _LONGEST_GAME + 1):
            turn = zlib.crc32(bytes([int(state.to_move[0])]) + state.legal.astype(bool).tobytes())
            board = _digest(state.board, *([state.extra] if game.extra_values else []))
            rows.append((number, turn, bool(state.done[0]), _digest(state.rewards), board, _digest(encode(state))))
            if state.over[0]:
                break
            state = limited(game, game.step(state, random_choice(state.legal, choices), chance), length)
        del state  # this frees its environment for the next game
        if len(rows) >= _POSITIONS:
            break
    return _Games(*map(np.array, zip(*rows, strict=True)))


def _input_of(config: Config, game: Game) -> Any:
    """Return the function from a state to what the agent is given."""
    if not isinstance(config.network, NeuralKind):
        return lambda state: state.board
    encoder = encoder_of(game, config.network.encoder)

    def encode(state: State) -> Array:
        return encoder.encode(encoder.observe(state))

    return encode


def _sizes(config: Config, game: Game) -> dict[str, str]:
    sizes = {"number of players": (game.players,), "number of actions": (game.actions,), "board's shape": game.shape}
    if isinstance(config.network, NeuralKind):
        sizes["input's shape"] = config.network.input_shape(game)
    return {what: "x".join(map(str, size)) for what, size in sizes.items()}


def _move_names(game: Game) -> dict[str, int]:
    """Return checksums of the moves' names, in their order and in any order."""
    names = [str(label) for label in game.move_labels]
    return {"order": zlib.crc32(ascii(names).encode()), "set": zlib.crc32(ascii(sorted(names)).encode())}


def _digest(*arrays: Array) -> tuple[float, float]:
    """Return a weighted sum of the numbers, and their size. Unlike a checksum, it changes little with rounding."""
    numbers = np.concatenate([np.ravel(array) for array in arrays], dtype=float)
    weights = (np.arange(1, len(numbers) + 1) ** 2 * math.sqrt(2)) % 1 + 0.5  # irregular, and the same everywhere
    return float((numbers * weights).sum()), math.sqrt(float((numbers**2).sum()))


def _same(one: Array, other: Array) -> Array:
    """Compare digests [P, 2], within rounding: bool [P]."""
    return np.asarray(np.abs(one[:, 0] - other[:, 0]) <= _TOLERANCE * np.maximum(one[:, 1], other[:, 1]))
