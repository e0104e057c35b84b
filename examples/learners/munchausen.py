"""Munchausen DQN (Vieillard et al., 2020).

dqn-train --game gym:CartPole-v1 --learner examples/learners/munchausen.py:Munchausen
"""

import tensorflow as tf

import dqn_games


class Munchausen(dqn_games.DQN):
    tau = 0.03  # the temperature of the policy softmax(Q / tau), in the game's own units of reward
    alpha = 0.9  # the weight of the bonus
    lowest = -1.0  # the bonus is clipped here

    def target(self, batch, online, frozen):
        """The reward gains the log of the chance of the played action, and the max becomes a soft one."""
        log_policy = tf.nn.log_softmax(frozen(batch.state) / self.tau)
        played = tf.gather(log_policy, batch.action, batch_dims=1)
        bonus = self.alpha * tf.maximum(self.tau * played, self.lowest)
        next_q = tf.where(batch.next_legal, frozen(batch.next_state), -1e30)
        soft_max = self.tau * tf.reduce_logsumexp(next_q / self.tau, axis=1)
        return batch.reward + bonus + batch.discount * soft_max
