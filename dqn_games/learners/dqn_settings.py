"""The settings of the DQN, which `classic`, `transfer`, `tabular`, `dqn` and `rainbow` run, and the parts they name."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, cast

from pydantic import Field, PrivateAttr, model_validator

from dqn_games.games.encoders import Encoder, encoder_of
from dqn_games.games.game import Game
from dqn_games.learners.contract import Learner
from dqn_games.learners.dqn import DQN
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.replay import Replay
from dqn_games.learners.self_play import SelfPlay
from dqn_games.learners.tabular import TabularQ
from dqn_games.learners.transitions import AllMoves, PendingMoves, SeatMoves
from dqn_games.networks.contract import NetworkKind
from dqn_games.networks.graph import Network
from dqn_games.networks.neural import NeuralKind
from dqn_games.networks.table import Table, TableSettings
from dqn_games.support.arrays import Rng
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.settings import Count, Opening, Positive, Share, Span, Whole


class DQNSettings(BufferedKind):
    kind: Literal["replay"]
    reward: str
    epsilon_initial: Share
    epsilon_final: Share
    epsilon_updates: Positive
    epsilon_in_use: bool
    opening_moves: Opening
    useless_moves: bool
    bootstrap_terminal: bool
    epochs: Annotated[Whole, Field(ge=0, le=1000)]
    minibatch_size: Positive
    target_every: Count
    double: bool
    n_step: Span
    loss: Literal["squared", "huber"]
    target_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    priority: Share = 0.0
    importance: Share = 0.4
    both_seats: bool = False
    augment: bool = False
    longest_repeat: Positive = 1
    epsilon_waits: bool = False
    optimizer: Literal["adam", "muon"] = "adam"
    overlap: bool = False
    subclass: str = ""  # the name of the user's class; it is only compared with the one that they name, never imported
    _subclass: type[DQN] | None = PrivateAttr(None)

    def using(self, subclass: type[DQN]) -> Self:
        bound = self.model_copy(update={"subclass": subclass.__name__})
        bound._subclass = subclass
        return bound

    def for_a_trial(self) -> Self:
        if self._subclass is None:
            return self
        from dqn_games.learners.checked import with_copied_containers

        return self.using(with_copied_containers(self._subclass))

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.epsilon_final > self.epsilon_initial:
            raise ValueError("epsilon_final is above epsilon_initial, but ε only falls")
        if self.double and not self.target_every:
            raise ValueError("double needs a target network; set learner.target_every, for example to 1000")
        if self.target_share < 1 and not self.target_every:
            raise ValueError("target_share needs a target network; set learner.target_every, for example to 1")
        if self.epochs and self.priority:
            raise ValueError("priority cannot be used with the whole-output fit; set learner.epochs = 0")
        if self.epochs and self.optimizer != "adam":
            raise ValueError("the whole-output fit uses Adam; set learner.epochs = 0 for another optimizer")
        if self.both_seats and self.bootstrap_terminal:
            raise ValueError("bootstrap_terminal needs a learner per seat, since nobody moves in a finished game")
        return self

    def check(self, game: Game, network: NetworkKind) -> None:
        if self.reward not in game.shapings():
            raise unknown("learner.reward", self.reward, game.shapings())
        if self.longest_repeat > 1 and game.players > 1:
            raise InputError("learner.longest_repeat is for games of one player")
        if self.useless_moves and not game.plays_useless_moves:
            raise InputError(f"learner.useless_moves is for 2048; {game.name} cannot play an illegal move")
        if isinstance(network, NeuralKind):
            if self.epochs and network.needs_replay_learner:
                raise InputError(
                    "network.atoms and network.noise do not suit the whole-output fit; set learner.epochs = 0"
                )
        elif not isinstance(network, TableSettings):
            raise InputError(f"the replay learner needs a neural network or a table, not network.kind {network.kind}")
        elif self.target_every or self.epochs or self.loss != "squared" or self.optimizer != "adam":
            raise InputError("learner.target_every, epochs, loss and optimizer are for networks, not a table")
        elif self.learning_rate > 1:
            raise InputError("a table's learner.learning_rate is α, which is at most 1")

    def count(self, game: Game) -> int:
        return 1 if self.both_seats else game.players

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> DQN:
        if isinstance(network, NeuralKind):
            agent = (self._subclass or DQN)()
            q = Network(network, game, game.actions, rng, threads)
        else:
            # With a table, a user's methods stand in front of TabularQ's, as they stand in front of DQN's above.
            agent = type(self.subclass, (self._subclass, TabularQ), {})() if self._subclass else TabularQ()
            q = cast(Network, Table(game))
        agent.setup(self, game, q, self._replay(q.encoder, games), self._pending(games, q.encoder, seat), rng)
        return agent

    def self_play(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng) -> SelfPlay:
        for learner, rival in zip(learners, reversed(learners), strict=True):
            if isinstance(pending := cast(DQN, learner).pending, SeatMoves):
                pending.rival = rival.q.values
        return super().self_play(game, learners, games, rng)

    def _pending(self, games: int, encoder: Encoder, seat: int) -> PendingMoves:
        if self.both_seats:
            return AllMoves(games, encoder, self.n_step, self.gamma, self.useless_moves)
        return SeatMoves(games, encoder, self.n_step, self.gamma, self.useless_moves, seat, self.bootstrap_terminal)

    def _replay(self, encoder: Encoder, games: int) -> Replay:
        priorities = (self.priority, self.importance, self.schedule_steps // self.count(encoder.game))
        if encoder.sees_frames:
            from dqn_games.learners.frame_replay import FrameReplay, PrioritisedFrameReplay

            replay = (
                PrioritisedFrameReplay(self.buffer_size, *priorities)
                if self.priority
                else FrameReplay(self.buffer_size)
            )
            stack = encoder.example().shape[1:]
            replay.share_frames(stack, recent=4 * games * (stack[0] + self.n_step))
            return replay
        if self.priority:
            from dqn_games.learners.priorities import PrioritisedReplay

            return PrioritisedReplay(self.buffer_size, *priorities)
        return Replay(self.buffer_size)

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        """A replay of frames holds about one frame for each transition. Resuming holds a second copy for a moment."""
        needed = super().memory(game, network, games)
        if isinstance(network, NeuralKind) and (encoder := encoder_of(game, network.encoder)).sees_frames:
            needed["learner.buffer_size"] = 2 * self.buffer_size * (encoder.example()[0, 0].nbytes + 200)
        return needed

    @property
    def overlaps(self) -> bool:
        return self.overlap

    @property
    def shaping(self) -> str:
        return self.reward

    @property
    def epsilon_in_play(self) -> float:
        return self.epsilon_final if self.epsilon_in_use else 0.0
