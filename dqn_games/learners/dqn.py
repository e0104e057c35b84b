"""Deep Q-learning (Mnih et al., 2015), from top to bottom.

A network estimates Q(s, a): the sum of the discounted rewards that follow if action a is played in state s.
The training loop plays N games side by side, and calls `act`, `observe` and `learn` in turn, again and again:

1. act       The network gives Q for each game, and `explore` chooses an action.
2. remember  Each move becomes a transition (state, action, `reward`, next state), and goes into the replay.
3. sample    `sample` draws a batch of B transitions from the replay.
4. target    `target` says what Q(s, a) should have been: y = r + γ · max Q(s', ·).
5. loss      `loss` says how far Q(s, a) is from y.
6. update    Adam moves the weights one step, so that the mean loss becomes smaller.
7. copy      Now and then the weights are copied to the target network, which gives the Q(s', ·) of step 4.

With two players, there is usually one agent that plays both seats and sees each board from the mover's side. What is
good for the next mover is then bad for this one, so the discount is negative when the turn passes: y = r - γ · max Q.
Or each seat has its own agent. Then s' is the board at that agent's next turn, and the rewards include what the
other's move paid it, such as -1 for a lost game.

A subclass may replace `explore`, `reward`, `sample`, `target` and `loss`; see docs/own-code.md.
Lines marked "Refinement" are off in the plain DQN. Skip them on a first reading.
In shapes, A is the number of actions.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.learners import losses
from dqn_games.learners.exploration import EndPenalty, HeldMoves, RandomOpenings, Wait
from dqn_games.learners.fit import WholeOutputFit
from dqn_games.learners.self_play import Progress
from dqn_games.learners.settings import DQNSettings
from dqn_games.learners.transitions import PendingMoves, Transitions, augment
from dqn_games.networks.backends import Tensor, tf, v1
from dqn_games.networks.graph import Network
from dqn_games.networks.table import QTable
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice

if TYPE_CHECKING:  # the replay loads numba, which `import dqn_games` must not wait for
    from dqn_games.learners.replay import Replay

QNetwork = Callable[[Tensor], Tensor]
"""A network as a function from states [B, ...] to Q [B, A]."""


class Batch(NamedTuple):
    """B transitions, as tensors. Rewards are in the game's own units."""

    state: Tensor  # [B, ...], as the network sees it
    action: Tensor  # int32 [B]
    reward: Tensor  # [B]
    discount: Tensor  # [B]: γ, or γⁿ after n moves; 0 if the game is over; negative if the other player moves next
    next_state: Tensor  # [B, ...]
    next_legal: Tensor  # bool [B, A]: the legal actions in next_state, or all of them if the game is over


class DQN:
    """One learning agent: a network, a replay, and the rule by which the first learns from the second."""

    def setup(
        self, settings: DQNSettings, game: Game, network: Network, replay: "Replay", pending: PendingMoves, rng: Rng
    ) -> None:
        """The trainer calls this once, before the first move, to hand the agent its parts."""
        self.settings = settings
        self.game = game
        self.network = network  # it holds the online weights and the target network's
        self.replay = replay
        self.pending = pending  # moves that still wait for their next state
        self.progress = Progress()
        self._rng = rng
        self._step = 0  # the moves made so far, in all games together
        self._moves_since_update = 0
        self._game_reward = game.shapings()[settings.reward]  # usually the game's score; 2048 offers others

        # Only refinements use these.
        self._openings = RandomOpenings(pending.games, game.players, settings.opening_moves)
        self._held_moves = HeldMoves(pending.games, settings.longest_repeat)
        self._epsilon_wait = Wait(settings.epsilon_waits)
        self._end_penalty = EndPenalty(settings.end_penalty, settings.life_penalty)
        self._explored = np.zeros(pending.games, bool)  # where the last move was not the greedy one
        self._returns = np.zeros((pending.games, game.players))
        if settings.gap_share:
            pending.keep_legal_actions(game.actions)

        self._build_graph()

    # 1. Act

    def act(self, state: State) -> Array:
        """Choose an action [N] in each game where it is this agent's turn. The other entries are not used."""
        actions = np.zeros(len(state), int)
        my_turn = self.pending.my_turn(state)
        legal = state.legal | self.settings.useless_moves  # the 2048 recipe alone may try moves that change nothing
        self._explored[:] = False
        if my_turn.any():
            q = self.network.noisy_values(state[my_turn], self._rng)  # there is no noise unless network.noise is set
            actions[my_turn] = self.explore(q, legal[my_turn], self._step, self._rng)
            self._explored[my_turn] = actions[my_turn] != masked_argmax(q, legal[my_turn])
        if self.settings.opening_moves:  # Refinement: games start with a few random moves.
            opening = self._openings.in_opening(state)
            actions[opening] = random_choice(legal[opening], self._rng)
            self._explored |= opening
        return actions

    def explore(self, q: Array, legal: Array, step: int, rng: Rng) -> Array:
        """ε-greedy: play a random legal action with probability ε, and otherwise the one with the highest Q.

        `q` and `legal` are NumPy arrays [N, A], and `step` counts the run's moves so far. Returns actions [N].
        """
        random_actions = random_choice(legal, rng)
        at_random = rng.random(len(q)) < self.epsilon
        if self.settings.longest_repeat > 1:  # Refinement: a random action is sometimes held for several moves.
            random_actions, at_random = self._held_moves.hold(random_actions, at_random, legal, rng)
        greedy_actions = masked_argmax(q, legal)
        return np.where(at_random, random_actions, greedy_actions)

    @property
    def epsilon(self) -> float:
        """ε falls in a straight line from its initial to its final value, a little with each update."""
        settings = self.settings
        updates = self.progress.updates - self._epsilon_wait.updates  # the second number is usually 0
        share_left = max(0.0, 1 - updates / settings.epsilon_updates)
        return settings.epsilon_final + share_left * (settings.epsilon_initial - settings.epsilon_final)

    # 2. Remember

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        """See one move in each of the N games, whoever made it. `step` counts the run's moves before these."""
        rewards = self.reward(before, actions, after)
        if self._end_penalty.is_on:  # Refinement: losing costs something, even if the score does not show it.
            lost_lives = self.game.lost_lives(before, after) & (self.settings.life_penalty > 0)
            rewards = self._end_penalty.added_to(rewards, after.done, lost_lives)
            after = replace(after, done=after.done | lost_lives)  # the agent learns as if each life were a game
        # A move's transition is complete when its next state is known. A game's end completes all of its moves.
        opening = self._openings.in_opening(before)
        transitions = self.pending.advance(before, actions, rewards, after, self._early_stops(), opening)
        self.replay.extend(transitions)
        self._update_refinements(before, rewards, after)

        # Each of its own moves after the warm-up brings the agent closer to its next update.
        move_numbers = step + np.arange(len(before))
        after_warm_up = move_numbers >= self.settings.learning_starts
        can_learn = len(self.replay) >= self.settings.batch_size and not self.network.waits_for_a_reward
        if can_learn:
            self._moves_since_update += int(np.sum(self.pending.my_turn(before) & after_warm_up))
        self._step = step + len(before)

    def reward(self, before: State, actions: Array, after: State) -> Array:
        """The reward [N, players] that each player learns from. It never changes the score of a game."""
        return self._game_reward(before, after)

    # 3. Sample

    def sample(self, size: int, count: int, rng: Rng) -> Array:
        """Choose `count` places in a replay of `size` transitions, where 0 is the oldest. All are equally likely."""
        places = rng.choice(size, count, replace=False)
        if self.settings.fresh_share:  # Refinement: many come from the newest moves, which show how it plays now.
            fresh = round(self.settings.fresh_share * count)
            oldest_fresh = max(0, size - self.settings.fresh_moves)
            places[:fresh] = rng.integers(oldest_fresh, size, fresh)
        return places

    # 4. Target

    def target(self, batch: Batch, online: QNetwork, frozen: QNetwork) -> Tensor:
        """The value y [B] that Q(state, action) should have had: r + γ · max Q(s', ·), or r alone at a game's end.

        `online` is the network that learns. `frozen` is the target network: an older copy of it, or the online
        network itself if learner.target_every is 0.
        """
        next_q = frozen(batch.next_state)
        if self.settings.double:  # Refinement: the online network chooses the action, and the frozen one values it.
            best_action = losses.best_legal(online(batch.next_state), batch.next_legal)
            best_next_q = losses.pick(next_q, best_action)
        else:
            legal_next_q = tf.where(batch.next_legal, next_q, losses.VERY_LOW)
            best_next_q = tf.reduce_max(legal_next_q, axis=1)
        game_over = tf.equal(batch.discount, 0)  # the sum below would be right then too; this only spells it out
        y = tf.where(game_over, batch.reward, batch.reward + batch.discount * best_next_q)
        if self.settings.gap_share:  # Refinement: an action that seems worse than the best is made worse still.
            y -= self.settings.gap_share * losses.gap(online(batch.state), batch.action, self._legal)
        return y

    # 5. Loss

    def loss(self, batch: Batch, q: Tensor, y: Tensor) -> Tensor:
        """How wrong Q [B, A] is on each transition [B]. Only the action that was played has a target."""
        played_q = losses.pick(q, batch.action)  # q[i, action[i]] for each row i
        error = y - played_q
        if self.settings.loss == "huber":  # Refinement: a very large error pulls no harder than a large one.
            return losses.huber(error, self.network.scale)
        return tf.square(error)

    # 6. Update

    def _build_graph(self) -> None:
        """Write steps 4 to 7 into the network's TensorFlow graph, once. `update` then runs them on each batch.

        A placeholder stands for numbers that come later. So `target` and `loss` are not called for each batch.
        `v1` is TensorFlow's first interface, of graphs and sessions, which the recipe uses.
        """
        network = self.network
        with network.building(target_network=self.settings.target_every > 0):
            self._batch = batch = Batch(
                state=network.inputs,
                action=v1.placeholder(tf.int32, [None]),
                reward=v1.placeholder(tf.float32, [None]),
                discount=v1.placeholder(tf.float32, [None]),
                next_state=network.new_inputs(),
                next_legal=v1.placeholder(tf.bool, [None, self.game.actions]),
            )
            self._importance = v1.placeholder_with_default(1.0, None)  # 1, unless the replay is prioritised
            self._legal = v1.placeholder(tf.bool, [None, self.game.actions])  # in `state`; only a refinement asks
            q = network.q  # this is network.online(batch.state)
            played_q = losses.pick(q, batch.action)

            if network.support is None:  # the usual case: the network gives one number for each action
                y = self.target(batch, network.online, network.frozen)
                y = tf.stop_gradient(y)  # Q must move toward y, and not y toward Q
                # The scale is the usual size of Q. Dividing by it makes games with large and small rewards alike.
                each_loss = self.loss(batch, q, y) / network.scale**2
                errors = tf.abs(y - played_q) / network.scale
            else:  # Refinement: the network learns a whole distribution of returns, with its own target and loss.
                next_chances = losses.best_chances(network, batch.next_state, batch.next_legal, self.settings.double)
                wanted = losses.projected(batch.reward, batch.discount, next_chances, network.support)
                each_loss = errors = losses.divergence(network, batch.action, wanted)

            if self.settings.epochs:  # Only 2048's `classic`: it takes many small steps on each batch, in place of one.
                self._fit = WholeOutputFit(network, batch.action, y, errors, self.settings.loss)
            else:
                mean_loss = tf.reduce_mean(self._importance * each_loss)
                self._step_down = network.descent(mean_loss, self.settings.optimizer, self.settings.adam_share)
                self._results = [mean_loss, tf.reduce_mean(played_q), errors]

    def learn(self, step: int) -> None:
        """Make the updates that the moves so far have earned: one for every learner.moves_per_update."""
        settings = self.settings
        updates, self._moves_since_update = divmod(self._moves_since_update, settings.moves_per_update)
        for _ in range(updates):
            if settings.priority:  # Refinement: transitions with large errors are drawn more often.
                transitions = self.replay.sample(settings.batch_size, self._rng)
            else:
                places = self.sample(len(self.replay), settings.batch_size, self._rng)
                transitions = self.replay.at(places)
            if settings.augment:  # Refinement: some of the boards are mirrored or turned.
                augment(transitions, self.network.encoder)

            loss, mean_q, errors = self.update(transitions, settings.rate_at(step))
            self.replay.report(errors)  # only a prioritised replay uses them
            self.progress.add(loss, mean_q)
            self._copy_if_due()

    def update(self, transitions: Transitions, learning_rate: float) -> tuple[float, float, Array]:
        """Take one step of Adam on a batch. Returns the mean loss, the mean Q, and the size of each error [B]."""
        network, batch, settings = self.network, self._batch, self.settings
        feed = {  # The replay holds boards, which the encoder turns into what the network sees.
            batch.state: network.encoder.encode(transitions["board"]),
            batch.action: transitions["action"],
            batch.reward: transitions["reward"],
            batch.discount: transitions["discount"],
            batch.next_state: network.encoder.encode(transitions["next_board"]),
            batch.next_legal: transitions["next_allowed"],
            network.rate: learning_rate,
            **network.noise(self._rng),
        }
        if "weight" in transitions:
            feed[self._importance] = transitions["weight"]
        if "allowed" in transitions:
            feed[self._legal] = transitions["allowed"]
        if settings.epochs:
            return self._fit.run(feed, settings.epochs, settings.minibatch_size, self._rng)
        loss, mean_q, errors = network.run([*self._results, self._step_down], feed)  # the step gives no result
        return float(loss), float(mean_q), errors

    # 7. Copy

    def _copy_if_due(self) -> None:
        """Between copies the target network stands still, so the online network has a steady target to learn."""
        every = self.settings.target_every
        if every and self.progress.updates % every == 0:
            # Refinement: with a share below 1, the target network moves only that part of the way.
            self.network.copy_to_target(tau=self.settings.target_share)

    # That is the whole algorithm. What follows serves the refinements, and saves the agent.

    def _early_stops(self) -> Array:
        """Say which of each game's waiting moves [N, n_step] get no more rewards, and end before the new move.

        Q(λ) mixes the returns of 1, 2, 3... moves with the weights 1, λ, λ²... (Peng and Williams, 1996). A return that
        goes on with the chance λ has that mean. It is also an ordinary transition, so `target` needs no change.
        """
        settings = self.settings
        stops = self._explored[:, None] & settings.stop_at_exploring
        if settings.trace_decay < 1:
            draws = self._rng.random((self.pending.games, settings.n_step))
            stops = stops | (draws >= settings.trace_decay)
        return stops

    def _update_refinements(self, before: State, rewards: Array, after: State) -> None:
        """Show them a move. A game is `done` if its rules ended it, and `over` also if it was only cut short."""
        self._openings.advance(after)
        self._held_moves.release(after.over)
        self._epsilon_wait.advance(rewards, after.done, self.progress.updates)
        normalizer, encoder = self.network.normalizer, self.network.encoder
        if normalizer:  # It follows the size of the inputs, and of each game's discounted sum of rewards so far.
            if self.network.settings.normalize_inputs:
                normalizer.add_inputs(encoder.encode(encoder.observe(before)))
            self._returns = self.settings.gamma * self._returns + rewards
            normalizer.add_returns(self._returns, rewards)
            self._returns[after.over] = 0

    @property
    def q(self) -> Network:
        """The rest of the program asks every kind of learner for its Q-function by this name."""
        return self.network

    def get_state(self) -> NestedDict:
        """Everything that the agent needs to go on exactly where it stopped."""
        return {
            "q": self.network.get_state(),
            "progress": asdict(self.progress),
            "replay": self.replay.get_state(),
            "pending": self.pending.get_state(),
            "unlearned_moves": self._moves_since_update,
            "rng": self._rng.bit_generator.state,
            "step": self._step,
            "returns": self._returns,
            **self._openings.get_state(),
            **self._held_moves.get_state(),
            **self._epsilon_wait.get_state(),
            **self._end_penalty.get_state(),
        }

    def set_state(self, state: NestedDict) -> None:
        self.network.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self.replay.set_state(state["replay"])
        self.pending.set_state(state["pending"])
        self._moves_since_update = state["unlearned_moves"]
        self._rng.bit_generator.state = state["rng"]
        self._step = state["step"]
        self._returns[:] = state["returns"]
        self._openings.set_state(state)
        self._held_moves.set_state(state)
        self._epsilon_wait.set_state(state)
        self._end_penalty.set_state(state)


class TabularQ(DQN):
    """This is Q-learning with a table in place of the network. It acts, remembers and samples as the DQN does."""

    def _build_graph(self) -> None:
        """A table needs no graph."""

    def update(self, transitions: Transitions, learning_rate: float) -> tuple[float, float, Array]:
        return cast(QTable, self.network).update(transitions, learning_rate)
