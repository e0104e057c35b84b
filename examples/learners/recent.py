"""A replay that prefers recent moves.

dqn-train --game gym:CartPole-v1 --learner examples/learners/recent.py:Recent --set own.power=3
"""

import dqn_games


class Recent(dqn_games.DQN):
    power = 2.0  # 1 draws all moves equally often; a higher one prefers the newest more

    def sample(self, size, count, rng):
        """The older half of the replay gets a share of 0.5 ** power of the draws."""
        newness = rng.random(count) ** (1 / self.power)  # 0 is the oldest move, and 1 the newest
        places = (newness * size).astype(int)
        return places.clip(max=size - 1)
