"""Expected SARSA (van Seijen et al., 2009).

dqn-train --game gym:CartPole-v1 --learner examples/learners/expected_sarsa.py:ExpectedSarsa
"""

import tensorflow as tf

import dqn_games


class ExpectedSarsa(dqn_games.DQN):
    random_share = 0.02  # the ε of the policy whose value is learned

    def target(self, batch, online, frozen):
        """The next state is worth what an ε-greedy player would get there, not what a perfect one would."""
        next_q = frozen(batch.next_state)
        legal = tf.cast(batch.next_legal, tf.float32)
        best = tf.reduce_max(tf.where(batch.next_legal, next_q, -1e30), axis=1)
        average = tf.reduce_sum(legal * next_q, axis=1) / tf.reduce_sum(legal, axis=1)
        next_value = (1 - self.random_share) * best + self.random_share * average
        return batch.reward + batch.discount * next_value
