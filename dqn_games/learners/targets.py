"""The DQN update's arithmetic, as small pure functions on tensors."""

from dqn_games.networks.tensorflow import Tensor, tf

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


def cross_entropy(sums: Tensor, targets: Tensor) -> Tensor:
    """The loss for Q = tanh(sums), with Q and its target read as chances of winning; zero where they agree.

    Its slope is Q - target. The squared error's fades near ±1, where a win now must stand out from a win later.
    """
    win = tf.clip_by_value((1 + targets) / 2, 0, 1)
    entropy = -tf.math.xlogy(win, win) - tf.math.xlogy(1 - win, 1 - win)
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=win, logits=2 * sums) - entropy
