"""The `[learner]` section of a config. These classes only hold values, which `runs/build.py` checks and uses.

To add a setting, add a field with its description, and a default that leaves it off. A `ClassVar` is not a setting.
It gives the fixed value that a learner has in place of another learner's setting.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dqn_games.support.settings import Count, Opening, Positive, Scale, Settings, Share, Span, Whole


class RateSettings(Settings):
    """Every learner has these settings."""

    kind: str
    learning_rate: Scale
    """The optimizer's rate, or a table's step size."""
    schedule_steps: Count
    """The rate reaches zero at this step. With 0, the rate is constant."""
    decay_share: Annotated[float, Field(gt=0, le=1)]
    """The rate falls during this last share of `schedule_steps`."""

    def rate_at(self, step: int) -> float:
        """Return the learning rate that these three settings give for a step."""
        if not self.schedule_steps:
            return self.learning_rate
        share_left = (1 - step / self.schedule_steps) / self.decay_share
        return self.learning_rate * min(1.0, max(0.0, share_left))


class ReplaySettings(RateSettings):
    """A learner that draws its batches from a replay has these settings too."""

    gamma: Share
    """The discount, γ."""
    batch_size: Annotated[Whole, Field(ge=1, le=65_536)]
    """The records in an update."""
    buffer_size: Positive
    """The records in each agent's replay."""
    learning_starts: Count
    """The steps before the first update, which are called the warm-up."""
    moves_per_update: Positive
    """How many moves an agent makes for each of its updates."""
    augment: bool = False
    """Each batch is split, and each part is mirrored or rotated by one of the game's symmetries."""
    optimizer: Literal["adam", "muon", "muon_by_width"] = "adam"
    """The rule by which the weights follow the gradient. Older runs have the last, in which wide outputs get Muon."""


class DQNSettings(ReplaySettings):
    """Deep Q-learning, or Q-learning with a table, is in `dqn.py`."""

    kind: Literal["dqn"]
    adam_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """With Muon, Adam moves the biases and the output layers, at this share of the learning rate."""
    both_seats: bool = False
    """One network plays both seats, from the mover's side. Otherwise each seat has its own."""
    reward: str
    """`score`; an environment's `clipped`, which is kept within ±1; or 2048's `recipe`, or its `log`."""
    end_penalty: Annotated[float, Field(ge=0, le=1000)] = 0.0
    """In learning, a game's end costs this many usual rewards (the mean of those not 0), unless its move scored."""
    life_penalty: Annotated[float, Field(ge=0, le=1000)] = 0.0
    """Above 0, an Atari game's lost life costs this many usual rewards in learning, and ends a return."""
    epsilon_initial: Share
    """The first value of ε, the share of random moves."""
    epsilon_final: Share
    """The last value of ε."""
    epsilon_updates: Positive
    """ε falls in a straight line over this many of an agent's updates."""
    epsilon_waits: bool = False
    """ε does not fall while every move has paid the same and no game has ended."""
    epsilon_in_use: bool
    """In `dqn-play`, the agent still makes random moves, at the final ε."""
    longest_repeat: Positive = 1
    """With one player, a random move may be held for up to this many turns."""
    opening_moves: Opening
    """One seat opens each game at random, for up to this many moves. The other seat does not learn from them."""
    useless_moves: bool
    """At 2048, training may play a move that changes nothing."""
    bootstrap_terminal: bool
    """γ · max Q, over all outputs, is added after a game's last move too."""
    epochs: Annotated[Whole, Field(ge=0, le=1000)]
    """With 0, an update is one step on the Q of the action taken. With more, it fits all outputs this many times."""
    minibatch_size: Positive
    """The records in each step of that whole-output fit."""
    loss: Literal["squared", "huber"]
    """How an error becomes a loss."""
    target_every: Count
    """The updates between refreshes of the target network, or 0 for no target network."""
    target_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """How far each refresh moves the target network toward the online one, where 1 is a full copy."""
    double: bool
    """Double DQN: the online network chooses the move that the target network values."""
    gap_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Advantage learning: a target is lowered by this share of its action's distance from the best Q."""
    n_step: Span
    """The moves whose rewards are summed before bootstrapping. If each seat has a network, only its own count."""
    stop_at_exploring: bool = False
    """An n-step return stops before a move that was not the agent's best."""
    trace_decay: Share = 1.0
    """λ. After each move, an n-step return goes on with this chance. On average, its target is then a λ-return."""
    fresh_share: Share = 0.0
    """This share of a batch is drawn from the newest `fresh_moves` alone, unless the replay is prioritised."""
    fresh_moves: Positive = 8_192
    """How many of the newest transitions count as fresh."""
    priority: Share = 0.0
    """α of prioritised replay. With 0, the replay is sampled uniformly."""
    importance: Share = 0.4
    """β of prioritised replay. It rises to 1 at `schedule_steps`."""
    overlap: bool = False
    """Updates run on one thread while the games make their next move on another."""
    subclass: str = ""
    """The name of a learner of your own, which `--learner` sets. It is only compared, and never imported."""
    strict: bool = True
    """A new run sets this. Without it, your learner keeps the first ε in `target`, and its faults only get a notice."""

    @property
    def epsilon_in_play(self) -> float:
        return self.epsilon_final if self.epsilon_in_use else 0.0


class ReturnsSettings(ReplaySettings):
    """The learner of λ-returns is in `returns.py`. One network plays every seat."""

    kind: Literal["returns"]
    every_move: bool
    """Every legal move is tried by the rules and gets a target. Otherwise only the move played gets one."""
    values: Literal["moves", "positions", "cells"]
    """What the network has an output for. `positions` needs `every_move` and no chance. `cells` needs a grid."""
    horizon: Annotated[Whole, Field(ge=0, le=64)]
    """The most moves that a return looks ahead. With 0, which is for Connect Four, it runs to the game's end."""
    trace_decay: Share
    """λ, the weight of what really followed against the network's own estimate."""
    trace_fade: Scale
    """If the next move is worse than the best by this much, λ is multiplied by 1/e."""
    temperature: Scale
    """Moves are drawn from a softmax of Q with this temperature."""
    epsilon: Share
    """The share of random moves."""
    opening_moves: Opening
    """A game opens with up to this many random moves."""
    serious_games: Share = 0.0
    """The share of games with no random move, which are played at a third of the temperature."""

    reward: ClassVar[str] = "score"
    overlap: ClassVar[bool] = False
    epsilon_in_play: ClassVar[float] = 0.0


class AfterstateSettings(RateSettings):
    """TD(λ) on afterstates is in `afterstate.py`."""

    kind: Literal["afterstate"]
    trace_decay: Share
    """λ, the weight of what really followed against the network's own estimate."""
    horizon: Span
    """The moves that a target looks ahead."""
    coherence: bool
    """Each entry of a tuple network has its own step size, which shrinks as its errors cancel."""
    restart_after: Count = 0
    """A lost game of at least this many moves is played again from its middle. With 0, none is."""

    gamma: ClassVar[float] = 1.0
    learning_starts: ClassVar[int] = 0
    reward: ClassVar[str] = "score"
    overlap: ClassVar[bool] = False
    epsilon_in_play: ClassVar[float] = 0.0


LearnerSettings = DQNSettings | ReturnsSettings | AfterstateSettings
