"""The DQN update's arithmetic, as small pure functions on tensors."""

from dqn_games.learning.tensorflow import Tensor, tf

_NEVER = -1e30  # finite, since -inf times a zero discount is NaN


def td_targets(rewards: Tensor, discounts: Tensor, next_q: Tensor, chooser_q: Tensor, allowed: Tensor) -> Tensor:
    """y = r + γ · Q(s', a'), where a' is the allowed action that `chooser_q` likes best.

    With `chooser_q` = `next_q` this is r + γ · max Q(s'); with the online network's values, Double DQN.
    rewards, discounts [B]; the others [B, A] -> [B].
    """
    best = tf.argmax(tf.where(allowed, chooser_q, _NEVER), axis=1)
    return rewards + discounts * tf.gather(next_q, best, batch_dims=1)


def with_targets(q: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """A copy of the outputs [B, A] in which each taken action's is replaced by its target [B]."""
    return tf.where(tf.one_hot(actions, q.shape[1], True, False), targets[:, None], q)


def squared(errors: Tensor) -> Tensor:
    return tf.square(errors)


def huber(errors: Tensor) -> Tensor:
    """e²/2 within 1 of zero, |e| - 1/2 beyond: a large error pulls no harder than an error of 1."""
    size = tf.abs(errors)
    return tf.where(size <= 1, tf.square(errors) / 2, size - 0.5)
