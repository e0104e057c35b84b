"""The moves of games in progress, which wait outside the replay until their λ-returns can be worked out.

Each class for a kind of learner also counts its games' random opening moves, and chooses the moves that explore.
"""

from dataclasses import dataclass

import numpy as np

from dqn_games.games.contract import State
from dqn_games.games.moves import as_mover_sees, best_values
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.returns import lambda_returns
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice
from dqn_games.support.settings import Opening, Scale, Share

_SERIOUS = -1  # for an opening's length: no random move at all, and a third of the temperature


class ReturnsKind(BufferedKind):
    """The settings of a learner whose one network plays both seats, and learns from λ-returns."""

    trace_decay: Share
    trace_fade: Scale
    temperature: Scale
    epsilon: Share
    opening_moves: Opening
    augment: bool


@dataclass(frozen=True)
class Choice:
    """What was known when a move was made in each of N games."""

    observations: Array  # [N, ...]
    q: Array  # [N, A], by which the moves were chosen
    targets: Array  # [N, A], or -inf for a move that was not tried
    actions: Array


class Recent:
    """The last `horizon` moves of each game, as an array [games, horizon, ...] for each name."""

    def __init__(self, columns: dict[str, Array], horizon: int, opening_moves: int, rng: Rng) -> None:
        """`columns` has an example [games, ...] of each."""
        self._columns = {
            name: np.zeros((len(one), horizon, *one.shape[1:]), one.dtype) for name, one in columns.items()
        }
        self._horizon, self._opening_moves, self._rng, self._moves = horizon, opening_moves, rng, 0
        self._opening = rng.integers(opening_moves + 1, size=len(columns["board"]))  # the random moves to come

    @property
    def at_last_move(self) -> bool:
        """Whether the move being made fills the horizon."""
        return (self._moves + 1) % self._horizon == 0

    def now(self, name: str) -> Array:
        """Return a view [games, ...] of one column, at the move being made."""
        return self._columns[name][:, self._moves % self._horizon]

    def note(self, **columns: Array) -> None:
        for name, column in columns.items():
            self.now(name)[:] = column

    def explored(self, actions: Array, legal: Array, epsilon: float) -> Array:
        """Replace the actions by random ones in the opening, and elsewhere with probability ε."""
        random = (self._opening > 0) | (self._rng.random(len(actions)) < epsilon)
        actions[random] = random_choice(legal[random], self._rng)
        return actions

    def advance(self, over: Array) -> dict[str, Array] | None:
        """End a move. If that fills the horizon, return the columns with the games laid end to end."""
        full = self.at_last_move
        self._opening -= 1
        self._opening[over] = self._rng.integers(self._opening_moves + 1, size=over.sum())
        self._moves += 1
        return {name: array.reshape(-1, *array.shape[2:]) for name, array in self._columns.items()} if full else None

    def get_state(self) -> NestedDict:
        return {"recent": dict(self._columns), "opening": self._opening, "moves": self._moves}

    def set_state(self, state: NestedDict) -> None:
        self._columns = {name: array.copy() for name, array in state["recent"].items()}
        self._opening, self._moves = state["opening"].copy(), state["moves"]


class ToHorizon:
    """For any game: a return looks at most `horizon` moves ahead, and moves enter the replay that many at a time."""

    def __init__(
        self, settings: ReturnsKind, horizon: int, scale: float, observations: Array, outputs: int, rng: Rng
    ) -> None:
        """`observations` has one for each game. If `outputs` is 1, the network values positions and not moves."""
        self._settings, self._scale, self._of_positions, self._rng = settings, scale, outputs == 1, rng
        numbers = np.zeros(len(observations), np.float32)
        columns = {
            "board": observations,
            "targets": np.zeros((len(observations), outputs), np.float32),
            "action": np.zeros(len(observations), np.int32),
            **dict.fromkeys(("target", "played", "best", "reward", "discount"), numbers),
        }
        self._recent = Recent(columns, horizon, settings.opening_moves, rng)
        self.get_state, self.set_state = self._recent.get_state, self._recent.set_state

    def choose(self, q: Array, legal: Array, safe: Array) -> Array:
        """Draw from a softmax of Q, or else explore among the `safe` moves."""
        noisy = np.full(q.shape, -np.inf)
        noisy[legal] = q[legal] / (self._settings.temperature * self._scale) + self._rng.gumbel(size=legal.sum())
        return self._recent.explored(masked_argmax(noisy, legal), safe, self._settings.epsilon)

    def note(self, state: State, choice: Choice) -> None:
        made = (np.arange(len(state)), choice.actions)
        self._recent.note(board=choice.observations, action=choice.actions, target=choice.targets[made])
        self._recent.note(played=choice.q[made], best=best_values(choice.q, state))
        if not self._of_positions:
            self._recent.note(targets=choice.targets)

    def ready_records(self, before: State, after: State) -> list[dict[str, Array]]:
        """See the moves' outcomes, and return the records that are now ready for the replay."""
        settings, recent = self._settings, self._recent
        rewards, signs = as_mover_sees(before, after)
        # The move before a cut or the horizon keeps its one-step target, which bootstraps; only the return stops.
        goes_on = ~after.over & (not recent.at_last_move)
        recent.note(reward=rewards, discount=settings.gamma * signs * goes_on)
        if not recent.at_last_move:
            # With chance, a move's target is another sample than the one played. A return that follows the games
            # that go on must follow those that end too, or it would miss every lucky win.
            targets = recent.now("target")
            targets += settings.trace_decay * after.done * (rewards - targets)
        if (moves := recent.advance(after.over)) is None:
            return []

        decay, fade = settings.trace_decay, settings.trace_fade * self._scale
        returns, values = lambda_returns(
            moves["target"], moves["played"], moves["best"], moves["reward"], moves["discount"], decay, fade, np.inf
        )
        if self._of_positions:
            moves["targets"][:, 0] = values
        else:
            moves["targets"][np.arange(len(returns)), moves["action"]] = returns
        return [{"board": moves["board"], "targets": moves["targets"]}]


class ToEnd:
    """For a short game whose seats alternate until one wins: it enters the replay whole, with returns to its end."""

    def __init__(
        self, settings: ReturnsKind, longest: int, serious_games: float, observations: Array, actions: int, rng: Rng
    ) -> None:
        self._settings, self._serious_games, self._rng = settings, serious_games, rng
        self._games: dict[str, Array] = {
            "board": np.zeros((len(observations), longest, *observations.shape[1:]), observations.dtype),
            "targets": np.zeros((len(observations), longest, actions), np.float32),
            "action": np.zeros((len(observations), longest), np.int32),
            "length": np.zeros(len(observations), np.int32),
            "opening": self._openings(len(observations)),
        }

    def choose(self, q: Array, legal: Array, safe: Array) -> Array:
        """Draw from a softmax of Q, or else explore among the `safe` moves."""
        settings, games, rng = self._settings, self._games, self._rng
        serious = games["opening"] == _SERIOUS
        temperature = np.float32(settings.temperature) / np.where(serious, 3, 1).astype(np.float32)[:, None]
        actions = masked_argmax(q / temperature + rng.gumbel(size=q.shape), legal)
        random = (games["length"] < games["opening"]) | (rng.random(len(q)) < settings.epsilon)
        return np.where(random & ~serious & safe.any(axis=1), random_choice(safe, rng), actions)

    def note(self, state: State, choice: Choice) -> None:
        games = self._games
        now = (np.arange(len(state)), games["length"])
        games["board"][now] = choice.observations
        games["targets"][now] = choice.targets
        games["action"][now] = choice.actions

    def ready_records(self, before: State, after: State) -> list[dict[str, Array]]:
        """See the moves' outcomes, and return the records of each game that has ended."""
        settings, games, records = self._settings, self._games, []
        games["length"] += 1
        for n in np.flatnonzero(after.done):
            boards, targets, played = (games[name][n, : games["length"][n]] for name in ("board", "targets", "action"))
            made, discounts = (np.arange(len(played)), played), np.full(len(played), -settings.gamma)
            own, best = targets[made], targets.max(axis=1)
            targets[made], _ = lambda_returns(
                own, own, best, 0 * discounts, discounts, settings.trace_decay, settings.trace_fade, 1.0
            )
            records.append({"board": boards, "targets": targets})
        games["length"][after.done] = 0
        games["opening"][after.done] = self._openings(after.done.sum())
        return records

    def get_state(self) -> NestedDict:
        return {"games": dict(self._games)}

    def set_state(self, state: NestedDict) -> None:
        self._games = {name: array.copy() for name, array in state["games"].items()}

    def _openings(self, games: int) -> Array:
        """Return each new game's count of random moves. Serious games practise the lines that good players reach."""
        lengths = self._rng.integers(self._settings.opening_moves + 1, size=games)
        if self._serious_games:
            lengths[self._rng.random(games) < self._serious_games] = _SERIOUS
        return lengths
