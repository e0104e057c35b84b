"""Double DQN (van Hasselt et al., 2016).

dqn-train --game gym:CartPole-v1 --learner examples/learners/double_dqn.py:DoubleDQN
"""

import tensorflow as tf

import dqn_games


class DoubleDQN(dqn_games.DQN):
    def target(self, batch, online, frozen):
        """A max over noisy values is too high. So one network chooses the action, and the other values it."""
        online_q = tf.where(batch.next_legal, online(batch.next_state), -1e30)
        best_action = tf.argmax(online_q, axis=1)
        next_value = tf.gather(frozen(batch.next_state), best_action, batch_dims=1)
        return batch.reward + batch.discount * next_value
