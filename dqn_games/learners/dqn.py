"""The DQN update: Q(s, a) takes a step toward r + γ · max Q(s') (Mnih et al., 2015)."""

from typing import TYPE_CHECKING

from dqn_games.games.contract import State
from dqn_games.learners import targets
from dqn_games.networks.backends.tensorflow import Tensor, tf, v1
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array, NestedDict, Rng

if TYPE_CHECKING:
    from dqn_games.learners.replay_learner import ReplaySettings


class DeepQNetwork:
    def __init__(self, network: Network, rule: "ReplaySettings") -> None:
        self.network, self.rule, self.encoder = network, rule, network.encoder
        self.values, self.get_state = network.values, network.get_state
        with network.building():
            self.batch = {
                "board": network.inputs,
                "action": v1.placeholder(tf.int32, [None]),
                "reward": v1.placeholder(tf.float32, [None]),
                # γ for each move on the way; 0 after a game's last; negative if the next board is the other seat's
                "discount": v1.placeholder(tf.float32, [None]),
                "next_board": network.new_inputs(),
                "next_allowed": v1.placeholder(tf.bool, [None, network.width]),
                "weight": v1.placeholder_with_default(1.0, None),  # of each transition, if the replay is prioritised
            }
            self.target = network.new_model("target/") if rule.target_every else network.model
            self.build()
            self._share = v1.placeholder(tf.float32, [])
            self._follow = [
                self.target.variables[name].assign(targets.blend(self.target.variables[name], online, self._share)).op
                for name, online in network.model.variables.items()
            ]
        self.move_target(1)

    def build(self) -> None:
        network, batch, support = self.network, self.batch, self.network.settings.atom_values
        next_sums, best = self.next_move()
        if support is None:
            y = targets.td_targets(batch["reward"], batch["discount"], targets.pick(network.finished(next_sums), best))
            errors = (y - targets.pick(network.q, batch["action"])) / network.settings.output_scale
            losses = targets.LOSSES[self.rule.loss](errors)
        else:
            next_chances = tf.nn.softmax(targets.pick(network.by_atom(next_sums), best))
            y = targets.categorical_targets(batch["reward"], batch["discount"], next_chances, support)
            errors = losses = targets.divergence(y, targets.pick(network.by_atom(network.sums), batch["action"]))
        loss = tf.reduce_mean(batch["weight"] * losses)
        mean_q = tf.reduce_mean(targets.pick(network.q, batch["action"]))
        self._step = [loss, mean_q, tf.abs(errors), network.adam(loss)]

    def next_move(self) -> tuple[Tensor, Tensor]:
        """The target network's sums for s', and the move a' [B] to read them at.

        That is its own best move or, in Double DQN (van Hasselt et al., 2016), the online network's.
        """
        network, boards = self.network, self.batch["next_board"]
        sums = network.sums_of(boards, self.target)
        chooser = network.sums_of(boards, network.model) if self.rule.double else sums
        return sums, targets.best_allowed(network.finished(chooser), self.batch["next_allowed"])

    def update(self, batch: NestedDict, rate: float, rng: Rng, number: int) -> tuple[float, float, Array]:
        """Make update `number`, from 1. Returns the loss, the mean Q and the size of each transition's error."""
        encoded = batch | {name: self.encoder.encode(batch[name]) for name in ("board", "next_board")}
        feed = {self.batch[name]: array for name, array in encoded.items()}
        results = self.descend(feed | self.network.noise(rng), rate, rng)
        if self.rule.target_every and number % self.rule.target_every == 0:
            self.move_target(self.rule.target_share)
        return results

    def descend(self, feed: dict[Tensor, Array], rate: float, rng: Rng) -> tuple[float, float, Array]:
        loss, mean_q, errors, _ = self.network.session.run(self._step, {**feed, self.network.rate: rate})
        return float(loss), float(mean_q), errors

    def move_target(self, share: float) -> None:
        """Move the target network this share of the way to the online one: 1 copies it."""
        self.network.session.run(self._follow, {self._share: share})

    def noisy_values(self, state: State, rng: Rng) -> Array:
        return self.network.outputs(self.encoder.observe(state), self.network.noise(rng))

    def set_state(self, state: NestedDict) -> None:
        self.network.set_state(state)
        if "training" not in state:
            self.move_target(1)
