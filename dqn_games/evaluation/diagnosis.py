"""Says what is wrong with an agent or its run: the finding, the evidence for it, and the flag to try.

Each rule reads the `Evidence` and gives a text, or None. docs/judging.md lists them.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dqn_games.evaluation.rollout import points_of
from dqn_games.evaluation.symptoms import SampleGames, agent_trial, network_signs, random_trial
from dqn_games.games.game import Game
from dqn_games.players.agent import Agent
from dqn_games.runs.build import learner_count
from dqn_games.runs.config import for_game
from dqn_games.runs.metrics import Row, read_metrics
from dqn_games.runs.settings import Config
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.quantities import score_text

FLAT = 1e-4  # a `q_spread` below this is one Q for every position
DEAD = 0.9  # a share of `dead_units` above this leaves too little of a network
DEAD_FINDINGS = ("dead_network", "dead_units")
_SECOND_LOOK = 8  # times as many games

_FLAGS = {
    "learner.learning_rate": "--learning-rate",
    "learner.batch_size": "--batch-size",
    "learner.buffer_size": "--buffer-size",
    "learner.learning_starts": "--learning-starts",
    "learner.gamma": "--gamma",
}


@dataclass
class Evidence:
    game: Game
    config: Config
    trained: bool
    rows: Sequence[Row]  # the run's metrics so far, if it has any
    signs: Row  # from `network_signs`
    positions: int  # how many different ones the signs were measured on
    random: SampleGames
    own: SampleGames | None  # None where there was no time for the agent's games

    def column(self, name: str) -> list[float]:
        return [row[name] for row in self.rows if name in row]

    @cached_property
    def preset(self) -> NestedDict:
        """Return the preset's settings for a run of this length. If the preset is gone, they are the run's own."""
        try:
            return for_game(self.game, None, {"preset": self.config.preset, "steps": self.config.steps}).flat()
        except InputError:
            return self.config.flat()


Rule = Callable[[Evidence], str | None]


def diagnose(evidence: Evidence, rules: Sequence[Rule]) -> list[NestedDict]:
    """Return a `{finding, text}` for each rule that finds something. A healthy run gives an empty list."""
    texts = {rule.__name__: rule(evidence) for rule in rules}
    return [{"finding": finding, "text": text} for finding, text in texts.items() if text]


def diagnose_agent(agent: Agent) -> list[NestedDict]:
    """Diagnose a stored agent, for its card. `RUN:best` is not blamed for what its run did later."""
    rows: list[Row] = []
    if agent.folder:
        with contextlib.suppress(InputError):  # the metrics may have been deleted
            rows = read_metrics(agent.folder)
    random, positions = random_trial(agent.game, agent.config.learner)
    signs = network_signs(agent, positions)
    random, own = compared_trials(agent, random)
    evidence = Evidence(agent.game, agent.config, agent.trained, rows, signs, len(positions), random, own)
    skipped = (worse_than_best, short_schedule) if agent.is_best else ()
    return diagnose(evidence, [rule for rule in RULES if rule not in skipped])


def compared_trials(agent: Agent, random: SampleGames) -> tuple[SampleGames, SampleGames]:
    """Return games of random moves and of the agent. If luck could hide that the agent is better, more are played."""
    own = agent_trial(agent)
    ours, theirs = _results_to_compare(agent.game, own, random)
    if not agent.trained or _is_better(agent.game, own, random) or _clearly_above(theirs, ours):
        return random, own
    if agent.game.has_frames and ours.mean() <= theirs.mean():  # such games are too slow to play on a faint hope
        return random, own
    if _all_equal(np.concatenate([ours, theirs])):
        return random, own
    if agent.game.players == 1:
        random, _ = random_trial(agent.game, agent.config.learner, _SECOND_LOOK)
    return random, agent_trial(agent, _SECOND_LOOK)


# The rules, causes before their effects.


def no_reward(evidence: Evidence) -> str | None:
    if evidence.own is None:
        return None
    in_trials = np.concatenate([evidence.random.rewards, evidence.own.rewards])
    in_training = evidence.column("reward_lowest") + evidence.column("reward_highest")
    if not (_all_equal(in_trials) and _all_equal(np.array(in_training))):
        return None
    # The same reward still teaches something if it can come sooner or later.
    if not _all_equal(np.concatenate([evidence.random.early_scores, evidence.own.early_scores])):
        return None
    if in_trials[0] == 0:
        what = "No reward was ever seen: every game paid 0"
    else:
        what = f"No reward was ever seen that separates good play from bad: every game paid {score_text(in_trials[0])}"
    longer = "more --steps"
    if "learner.epsilon_updates" in evidence.config.flat():
        longer += " and a higher --set learner.epsilon_updates=N"
    return (
        f"{what}, {'in training, ' if in_training else ''}with random moves and with the agent's. So there is nothing "
        "to learn from. Check that the game gives its reward. If the reward is hard to reach, add a small one for "
        f"getting closer, or explore for longer with {longer}."
    )


def untrained(evidence: Evidence) -> str | None:
    if evidence.trained or no_reward(evidence):
        return None
    warm_up = evidence.config.learner.learning_starts
    if not warm_up:
        return "The agent is untrained: it made no update, since learning needs a full batch. Try more --steps."
    return (
        f"The agent is untrained: it made no update, since learning starts only after step {warm_up:,} "
        "and needs a full batch. "
        "Try more --steps, or a lower --learning-starts."
    )


def dead_network(evidence: Evidence) -> str | None:
    spread = evidence.signs.get("q_spread", math.inf)
    if not evidence.trained or spread >= FLAT or no_reward(evidence) or _plays_well(evidence):
        return None
    dead = evidence.signs.get("dead_units", 0)
    units = f", and {dead:.0%} of its last hidden layer's units are dead" if dead > 0.5 else ""
    return (
        f"The network is dead: it gives the same Q for every position. Over {evidence.positions} different positions, "
        f"Q varies by {spread:.3%} of its size{units}. So its moves ignore the position. {_lower_rate(evidence)}"
    )


def dead_units(evidence: Evidence) -> str | None:
    share = evidence.signs.get("dead_units", 0)
    few_positions = evidence.positions < 32  # these need only a few units
    if not evidence.trained or share <= DEAD or few_positions or dead_network(evidence) or _plays_well(evidence):
        return None
    return (
        f"Most of the network is dead: {share:.0%} of the units in its last hidden layer give 0 for all of "
        f"{evidence.positions} different positions, and such units no longer learn. {_lower_rate(evidence)}"
    )


def q_too_large(evidence: Evidence) -> str | None:
    own, random, learner = evidence.own, evidence.random, evidence.config.learner
    if own is None or not evidence.trained:
        return None
    lowest = min(own.lowest_return.min(), random.lowest_return.min(), *evidence.column("reward_lowest"))
    highest = max(own.highest_return.max(), random.highest_return.max(), *evidence.column("reward_highest"))
    if evidence.game.players == 2:
        lowest, highest = min(lowest, -highest), max(highest, -lowest)
    # A learner of one's own may add rewards that are not counted here.
    margin = max(-lowest, highest) * (10 if getattr(learner, "subclass", "") else 0.5)
    q = float(np.median(own.typical_q))
    if margin == 0 or lowest - margin <= q <= highest + margin:
        return None
    settings, flags = evidence.config.flat(), []
    if learner.gamma > 0.995:
        flags.append("--gamma 0.99")
    if settings.get("learner.bootstrap_terminal"):
        flags.append("--set learner.bootstrap_terminal=false")
    if settings.get("learner.double") is False and settings["learner.target_every"]:
        flags.append("--set learner.double=true")
    if settings.get("learner.target_every", math.inf) < 10 and settings["network.kind"] != "table":
        flags.append("--set learner.target_every=100")
    flags.append(f"--learning-rate {_sound_rate(evidence):g}")
    return (
        f"Q is beyond any return seen: the agent expects {score_text(q)} from a typical move, but the returns ran only "
        f"from {score_text(lowest)} to {score_text(highest)}. Its estimates are growing from each other, and not "
        f"from the rewards. Try {', or '.join(flags)}.{_unusual_settings(evidence)}"
    )


def short_horizon(evidence: Evidence) -> str | None:
    """The horizon 1 / (1 - γ) is about the number of moves that the agent looks ahead."""
    own, random, gamma = evidence.own, evidence.random, evidence.config.learner.gamma
    if own is None or gamma == 1 or _plays_well(evidence):
        return None
    alone = evidence.game.players == 1
    learners = learner_count(evidence.config, evidence.game)  # a seat's own learner discounts only its own moves
    all_moves = max(own.lengths.mean(), random.lengths.max()) if alone else random.lengths.mean()
    length = all_moves / learners
    wait = min(own.waits.min(), random.waits.min()) / learners
    if math.isfinite(wait) and gamma ** (wait - 1) < 0.01:
        moves, game = wait, f"the first reward comes after {wait:,.0f} moves at the earliest"
    elif gamma ** (length - 1) < 0.05 and 1 - gamma > 2.5 * (1 - evidence.preset.get("learner.gamma", gamma)):
        moves, game = length, f"a game can last {length:,.0f} moves"
    else:
        return None
    longer = 0.99 if gamma < 0.98 else 1 - 0.1 ** math.ceil(math.log10(moves))
    return (
        f"The horizon is far too short for this game: with γ = {gamma:g} the agent looks about {1 / (1 - gamma):,.3g} "
        f"moves ahead, but {game}. A reward that far away counts for almost nothing. Try --gamma {longer:g}."
    )


def short_schedule(evidence: Evidence) -> str | None:
    if not evidence.trained or not evidence.rows:
        return None
    learner, settings, last = evidence.config.learner, evidence.config.flat(), evidence.rows[-1]
    step, end = int(last["step"]), learner.schedule_steps
    faults, flags = [], []
    if end and (share := learner.rate_at(step) / learner.learning_rate) > 0.5:
        faults.append(f"the learning rate was still at {share:.0%} of its first value, and reaches 0 at step {end:,}")
        flags.append(f"--set learner.schedule_steps={step}")
    final, initial = settings.get("learner.epsilon_final", 0), settings.get("learner.epsilon_initial", 0)
    if initial > final and last.get("epsilon_0", 0) - final > 0.6 * (initial - final):
        faults.append(f"ε was still {last['epsilon_0']:.2f}, on its way to {final:g}")
        flags.append(f"--set learner.epsilon_updates={max(1, int(last.get('updates', 0)) // 4)}")
    if faults:
        if step < evidence.config.steps:
            advice = f"Go on with --resume, or start a new run with --steps {step}"
        else:  # the schedule was given by hand, or is that of a published recipe
            advice = f"Go on with --resume and more --steps, or fit a new run to this length with {' '.join(flags)}"
        return (
            f"The schedule was cut short: at step {step:,}, {'; and '.join(faults)}. Much of the improvement comes "
            f"late in a schedule. {advice}."
        )
    if end and step > 2 * end:
        return (
            f"The schedule is too short for the run: the learning rate reached 0 at step {end:,}, so the other "
            f"{step - end:,} steps taught nothing. Try --set learner.schedule_steps={step}."
        )
    return None


def worse_than_best(evidence: Evidence) -> str | None:
    evaluations = [row for row in evidence.rows if "eval_score" in row]
    if evidence.own is None or not evaluations:
        return None
    best, last = max(evaluations, key=lambda row: row["eval_score"]), evaluations[-1]
    top, loss = best["eval_score"], best["eval_score"] - last["eval_score"]
    if evidence.game.players == 2:
        gain, deviation = 1.0, 0.5
    else:
        gain, deviation = max(top - evidence.random.scores.mean(), abs(top) / 2), evidence.own.scores.std()
    noise = deviation * math.sqrt(2 / evidence.config.eval.games)
    if loss <= max(gain / 4, 3 * noise):
        return None
    return (
        f"The agent is much worse than its best: it scored {score_text(top)} at step {best['step']:,.0f}, and "
        f"{score_text(last['eval_score'])} at step {last['step']:,.0f}. The best weights are kept: add :best to the "
        f"run's name. For steadier learning, try --learning-rate {_sound_rate(evidence):g} or a larger --buffer-size."
        f"{_unusual_settings(evidence)}"
    )


def no_better_than_random(evidence: Evidence) -> str | None:
    own, random = evidence.own, evidence.random
    if own is None or not evidence.trained or no_reward(evidence) or _is_better(evidence.game, own, random):
        return None
    if evidence.game.players == 2:
        points = points_of(own.scores)
        figures = f"it scores {points.mean():.2f} against them over {len(points)} games, where 0.5 is even"
    else:
        too_long_to_tell = random.stopped.mean() > 0.5 and np.isinf(random.waits).all() and own.stopped.mean() > 0.5
        if too_long_to_tell:
            return None
        figures = (
            f"it scores {score_text(own.scores.mean())} over {len(own.scores)} games, "
            f"and they score {score_text(random.scores.mean())}"
        )
    if evidence.positions == 1:
        advice = " Every position looks the same to it: check that the game's observation changes."
    else:
        advice = _unusual_settings(evidence) or (
            " Try more --steps, and check that the agent sees what it needs and that the reward depends on its moves."
        )
    return f"The agent is no better than random moves: {figures}.{advice}"


RULES: Sequence[Rule] = (
    no_reward,
    untrained,
    dead_network,
    dead_units,
    q_too_large,
    short_horizon,
    short_schedule,
    worse_than_best,
    no_better_than_random,
)


def _plays_well(evidence: Evidence) -> bool:
    """Return whether the agent, alone, gets most of the way from random moves to the best game that was ever seen."""
    own, random = evidence.own, evidence.random
    if own is None or evidence.game.players == 2 or no_better_than_random(evidence):
        return False
    best = max(own.rewards.max(), random.rewards.max(), *evidence.column("reward_highest"))
    return bool(best - own.rewards.mean() <= 0.2 * (best - random.rewards.mean()))


def _results_to_compare(game: Game, own: SampleGames, random: SampleGames) -> tuple[Array, Array]:
    """Return the agent's results and those of random moves. Against random moves, those would get half the points."""
    if game.players == 2:
        return points_of(own.scores), np.full(2, 0.5)
    return own.scores, random.scores


def _is_better(game: Game, own: SampleGames, random: SampleGames) -> bool:
    """Return whether the agent clearly scores more than random moves do, or when it is alone, scores sooner."""
    is_sooner = game.players == 1 and _clearly_above(own.early_scores, random.early_scores)
    return is_sooner or _clearly_above(*_results_to_compare(game, own, random))


def _clearly_above(ours: Array, theirs: Array) -> bool:
    """Return whether the difference of the means is more than two standard errors."""
    error = math.sqrt(ours.var(ddof=1) / len(ours) + theirs.var(ddof=1) / len(theirs))
    return bool(ours.mean() - theirs.mean() > 2 * error + 1e-9 * abs(theirs.mean()))


def _all_equal(values: Array) -> bool:
    return bool(np.allclose(values, values[:1], rtol=1e-5, atol=0))


def _sound_rate(evidence: Evidence) -> float:
    """Return the preset's learning rate if the run's is far above it, and otherwise a third of the run's."""
    rate = evidence.config.learner.learning_rate
    return float(f"{min(rate / 3, evidence.preset['learner.learning_rate']):.1g}")


def _lower_rate(evidence: Evidence) -> str:
    rate = evidence.config.learner.learning_rate
    advice = (
        f"The usual cause is a learning rate that is too high. This run uses {rate:g}: "
        f"try --learning-rate {_sound_rate(evidence):g}.{_unusual_settings(evidence, but='learner.learning_rate')}"
    )
    if evidence.config.flat().get("learner.subclass"):
        advice += " Your own learner may also be the cause: train once without --learner."
    return advice


def _unusual_settings(evidence: Evidence, but: str = "") -> str:
    """Name the settings that are at least eight times, or at most an eighth of, the preset's."""
    found = []
    for key, value in evidence.config.flat().items():
        usual: Any = evidence.preset.get(key)
        follows_length = key in ("learner.schedule_steps", "learner.epsilon_updates")  # `short_schedule` sees to these
        if key == but or follows_length or not key.startswith(("learner.", "network.")):
            continue
        are_numbers = type(value) in (int, float) and type(usual) in (int, float)
        if are_numbers and value != usual and not usual / 8 < value < usual * 8:
            flag = f"{_FLAGS[key]} {usual:.10g}" if key in _FLAGS else f"--set {key}={usual:.10g}"
            found.append(f"{key} is {value:.10g}, where the preset has {flag}")
    return f" Also check these settings, which are far from the preset: {'; '.join(found[:3])}." if found else ""
