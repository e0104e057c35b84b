"""Running statistics that make a network indifferent to the size of a game's observations and rewards."""

import numpy as np

from dqn_games.support.arrays import Array, NestedDict

INPUT_LIMIT = 5.0  # a normalised input is clipped to this many standard deviations
_HEADROOM = 1.2  # the support reaches this far beyond the returns that were seen


class Normalizer:
    """The mean and spread of every input seen in training, and the size of the returns.

    It learns from what the game gives and never from Q, so it cannot run away together with Q. It is saved with the
    weights, which mean nothing without it.
    """

    def __init__(self, input_shape: tuple[int, ...]) -> None:
        self._input_count = 0
        self._input_mean = np.zeros(input_shape)
        self._input_squares = np.zeros(input_shape)  # the sum of squared distances from the mean
        self._return_count = 0
        self._return_squares = 0.0
        self._lowest = 0.0
        self._highest = 0.0

    def add_inputs(self, inputs: Array) -> None:
        """Merge a batch [B, ...] into the running mean and variance (Chan et al., 1979)."""
        if not len(inputs):
            return
        inputs = inputs.astype(np.float64)
        self._input_count += len(inputs)
        from_old_mean = inputs - self._input_mean
        self._input_mean = self._input_mean + from_old_mean.sum(axis=0) / self._input_count
        from_new_mean = inputs - self._input_mean
        self._input_squares = self._input_squares + (from_old_mean * from_new_mean).sum(axis=0)

    def add_returns(self, returns: Array, rewards: Array) -> None:
        """Take in each game's discounted sum of rewards so far, and its newest reward: both [N, players]."""
        self._return_count += returns.size
        self._return_squares += float(np.square(returns).sum())
        self._lowest = float(min(self._lowest, returns.min(), rewards.min()))
        self._highest = float(max(self._highest, returns.max(), rewards.max()))

    @property
    def input_mean(self) -> Array:
        return self._input_mean.astype(np.float32)

    @property
    def input_gain(self) -> Array:
        """One over each input's standard deviation. An input that has never changed is left at its own size."""
        spread = np.sqrt(np.maximum(self._input_squares, 0) / max(self._input_count, 1))
        changed = spread > 1e-7 * np.abs(self._input_mean) + 1e-30
        return np.asarray(1 / np.where(changed, spread, 1), np.float32)

    @property
    def has_seen_reward(self) -> bool:
        return self._return_squares > 0

    @property
    def return_scale(self) -> float:
        """The root mean square of the returns, or 1 until there has been a reward."""
        return float(np.sqrt(self._return_squares / self._return_count)) if self.has_seen_reward else 1.0

    def widened(self, support: Array) -> Array:
        """As many evenly spaced returns as in `support`, over a range that also holds every return seen."""
        low = min(float(support[0]), _HEADROOM * self._lowest)
        high = max(float(support[-1]), _HEADROOM * self._highest)
        return np.linspace(low, high, len(support), dtype=np.float32)

    def get_state(self) -> NestedDict:
        return {name.removeprefix("_"): value for name, value in vars(self).items()}

    def set_state(self, state: NestedDict) -> None:
        for name in vars(self):
            setattr(self, name, state[name.removeprefix("_")])
