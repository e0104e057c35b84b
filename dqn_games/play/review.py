"""A review grades a game's moves: first by the rules, two moves ahead, and then by a solver or else by an agent."""

from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import Moves, backup, children, joined
from dqn_games.games.notation import move_names
from dqn_games.games.record import Record
from dqn_games.games.statistics import game_statistics
from dqn_games.players.agent import Agent
from dqn_games.support import progress
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError
from dqn_games.support.quantities import score_text

_MISTAKE = 0.3  # the loss of value that counts as one, as a share of what is at stake between two players
_MISTAKE_ALONE = 0.05  # and for one player, as a share of the best move's value
_THREATS_TRIED = 4
_HOPELESS = -0.8
_OUTCOMES = {1: "a win", 0: "a draw", -1: "a loss"}


class Verdict(NamedTuple):
    grade: str  # a few words, for a list
    why: str = ""
    better: int | None = None  # the move to have played, if this one was a mistake

    @property
    def words(self) -> str:
        return f"{self.grade}: {self.why}" if self.why else self.grade


RANDOM_OPENING = Verdict("random opening", "no player chose this move")


class Review(NamedTuple):
    judge: str
    verdicts: list[Verdict]
    values: Array | None  # [moves, A]: each legal move's, to its mover; else NaN. A solver's are 1, 0 and -1
    curve: Array | None  # [moves + 1]: the first seat's final score, as expected in each position
    fallible: bool = False

    @property
    def title(self) -> str:
        return f"Review by {self.judge}, which can be wrong" if self.fallible else f"Review by {self.judge}"

    @property
    def mistakes(self) -> list[int]:
        return [n for n, verdict in enumerate(self.verdicts) if verdict.better is not None]


class _Judged(NamedTuple):
    """This is what the judge makes of one position's moves [A], from the mover's side."""

    values: Array
    outcomes: Array  # 1, 0 or -1 where the game's result is certain; else NaN
    best: int
    lead: float  # the mover's rewards so far


def solved(game: Game, state: State) -> Array | None:
    """Return `exact_scores`, if this game has a solver and it is installed."""
    if not game.has_exact_scores:
        return None
    try:
        return game.exact_scores(state)
    except InputError:
        return None


def review(game: Game, record: Record, agent: Agent | None) -> Review | None:
    """Return a verdict on each move, or None if there is no move or nobody to judge one."""
    if not record.actions:
        return None
    count = len(record.actions)
    state = joined(record.states[:-1] if record.over else record.states)
    leads = np.array(record.totals)[np.arange(len(state)), state.to_move]
    if (scores := solved(game, state)) is not None:
        judge, best = "the solver", scores.argmax(axis=1)
        values = outcomes = np.where(state.legal, np.sign(scores), np.nan)
    elif agent is not None:
        found = agent.searched(state)
        judge = f"the agent {agent.name}" + (f" with search {agent.search:,}" if agent.search else "")
        values, best = found.values, found.best
        outcomes = np.sign((leads[:, None] + found.proofs).round(6))
    elif game.players == 2:
        judge, best = "the rules alone, two moves ahead", state.legal.argmax(axis=1)
        values = outcomes = np.full(state.legal.shape, np.nan)
    else:
        return None
    verdicts = []
    for n, action in enumerate(record.actions):
        progress.report()
        judged = _Judged(values[n], outcomes[n], int(best[n]), float(leads[n]))
        verdicts.append(RANDOM_OPENING if n < record.random_moves else _verdict(game, record.states[n], action, judged))
    if scores is None and agent is None:
        return Review(judge, verdicts, None, None)
    for_the_mover = leads + values[np.arange(len(state)), best]
    curve = np.where(state.to_move == 0, for_the_mover, -for_the_mover)
    if record.over:
        is_draw = game.players > 1 and record.winner is None
        curve = np.append(curve, 0 if is_draw else record.scores[0])
    if record.opener:
        curve = -curve
    return Review(judge, verdicts, values[:count], curve, fallible=scores is None)


def _verdict(game: Game, state: State, action: int, judged: _Judged) -> Verdict:
    names = move_names(game, state)
    if game.players == 1:
        margin = _MISTAKE_ALONE * abs(judged.values[judged.best])
        return Verdict("forced") if len(names) == 1 else _by_value(judged, action, names, margin)
    known = judged.outcomes[state.legal[0]]
    best = 1 if (known == 1).any() else known.max()  # NaN, unless it is certain
    if tactical := _by_rules(game, state, action, judged, names, lost=best == -1):
        return tactical
    if len(names) == 1:
        return Verdict("forced")
    if best == -1:
        return Verdict("already lost", "every move loses against best play")
    if (got := judged.outcomes[action]) < best:
        why = f"it turns {_OUTCOMES[int(best)]} into {_OUTCOMES[int(got)]}; {names[judged.best]} was better"
        return Verdict("missed a win" if best == 1 else "a mistake", why, judged.best)
    if got == best:
        return Verdict("sound", "it keeps the win" if best == 1 else "it holds the draw")
    if np.isnan(judged.values[action]):
        return Verdict("no fault seen")
    seen = game_statistics(game)
    if seen.win_or_lose and judged.values[judged.best] < _HOPELESS:
        return Verdict("probably lost", f"the best move's value is {judged.values[judged.best]:+.2f}")
    return _by_value(judged, action, names, _MISTAKE * seen.stake)


def _by_value(judged: _Judged, action: int, names: dict[int, str], margin: float) -> Verdict:
    best, got = judged.values[judged.best], judged.values[action]
    if best - got <= margin:
        return Verdict("sound")
    change = f"from {score_text(best)} to {score_text(got)}"
    return Verdict("a mistake", f"it lowers the value {change}; {names[judged.best]} was better", judged.best)


def _by_rules(
    game: Game, state: State, action: int, judged: _Judged, names: dict[int, str], lost: bool
) -> Verdict | None:
    """Judge a move by the wins in one that it makes, misses or allows. Where chance has a say, return None."""
    rng = np.random.default_rng(0)
    moves = children(game, state, rng)
    if not moves.certain:
        return None
    totals = (judged.lead + moves.rewards).round(6)
    if wins := moves.actions[moves.after.done & (totals > 0)].tolist():
        if action in wins:
            return Verdict("wins the game")
        still = ", though this still wins" if judged.outcomes[action] == 1 else ""
        return Verdict("missed a win", f"{names[wins[0]]} won at once{still}", wins[0])
    threats = _winning_replies(game, moves, judged.lead, action)
    if not threats:
        return None
    # Trying every reply to every move would take actions² steps. So the known threats are tried first, and the
    # moves that survive them are then looked at in order of merit, until one is safe.
    known = np.isin(np.arange(game.actions), threats[:_THREATS_TRIED])
    answered = moves.actions[_wins(game, moves, judged.lead, moves.after.legal & known)[0]]
    losing = {action, *answered.tolist(), *moves.actions[moves.after.done & (totals < 0)].tolist()}
    by_value = sorted(names, key=lambda move: -np.nan_to_num(judged.values[move]))
    hopeful = [
        move for move in dict.fromkeys([*threats, judged.best, *by_value]) if move in names and move not in losing
    ]
    better = next((move for move in hopeful if not _winning_replies(game, moves, judged.lead, move)), None)
    if better is None:
        return Verdict("already lost", "every move lets the opponent win at once")
    anyway = ", though the game was already lost" if lost else ""
    if better in threats:
        return Verdict("missed the block", f"{names[better]} had to be played{anyway}", better)
    return Verdict(
        "allows a win", f"the opponent can win at once; {names[better]} would have avoided that{anyway}", better
    )


def _winning_replies(game: Game, moves: Moves, lead: float, action: int) -> list[int]:
    """Return the other seat's replies to `action` that win on the spot."""
    tried = moves.after.legal & (moves.actions == action)[:, None]
    return _wins(game, moves, lead, tried)[1].tolist()  # type: ignore[no-any-return]


def _wins(game: Game, moves: Moves, lead: float, tried: Array) -> tuple[Array, Array]:
    """Find the replies that win for the other seat, among those that `tried` [moves, A] marks.

    Return the move that each one answers, and the reply itself.
    """
    replies = children(game, moves.after, np.random.default_rng(0), tried & (moves.signs < 0)[:, None])
    totals = lead + backup(moves.rewards[replies.parents], moves.signs[replies.parents], replies.rewards)
    wins = replies.certain & replies.after.done & (totals.round(6) < 0)
    return replies.parents[wins], replies.actions[wins]
