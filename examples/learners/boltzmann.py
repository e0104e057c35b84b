"""Boltzmann exploration.

dqn-train --game gym:CartPole-v1 --learner examples/learners/boltzmann.py:Boltzmann --set own.temperature=0.5
"""

import numpy as np

import dqn_games


class Boltzmann(dqn_games.DQN):
    temperature = 1.0  # in the game's own units of reward; a higher one explores more

    def explore(self, q, legal, step, rng):
        """Each legal action is played with a chance in proportion to exp(Q / temperature)."""
        logits = np.where(legal, q / self.temperature, -np.inf)
        noise = rng.gumbel(size=q.shape)  # the highest of logits + this noise has exactly those chances
        return np.argmax(logits + noise, axis=1)
