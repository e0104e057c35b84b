"""The DQN update's arithmetic, as small pure functions on tensors."""

from dqn_games.games.moves import backup
from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.support.arrays import Array

_NEVER = -1e30


def best_allowed(q: Tensor, allowed: Tensor) -> Tensor:
    """argmax Q over the allowed moves: [B, A], [B, A] -> [B]."""
    return tf.argmax(tf.where(allowed, q, _NEVER), axis=1, output_type=tf.int32)


def pick(outputs: Tensor, actions: Tensor) -> Tensor:
    """Each row's entry for its action: [B, A, ...], [B] -> [B, ...]."""
    return tf.gather_nd(outputs, tf.stack([tf.range(tf.shape(actions)[0]), actions], axis=1))


def td_targets(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """y = r + γ · Q(s', a'), held fixed. All are [B]."""
    return tf.stop_gradient(backup(rewards, discounts, next_values))


def categorical_targets(rewards: Tensor, discounts: Tensor, next_chances: Tensor, support: Array) -> Tensor:
    """C51 (Bellemare et al., 2017): the distribution of r + γ · Z(s', a') on the evenly spaced `support` [K].

    Each atom's chance is shared between the two atoms around where it lands, which keeps the mean. A negative
    discount turns the distribution round. rewards, discounts [B]; next_chances [B, K] -> [B, K], held fixed.
    """
    count, atoms = tf.shape(rewards)[0], len(support)
    landed = backup(rewards[:, None], discounts[:, None], support)
    place = tf.clip_by_value((landed - support[0]) / (support[1] - support[0]), 0, atoms - 1)
    below = tf.minimum(tf.floor(place), atoms - 2)
    slots, upper = tf.cast(below, tf.int32) + atoms * tf.range(count)[:, None], next_chances * (place - below)
    shares = tf.math.unsorted_segment_sum([next_chances - upper, upper], [slots, slots + 1], count * atoms)
    return tf.stop_gradient(tf.reshape(shares, [count, atoms]))


def divergence(chances: Tensor, logits: Tensor) -> Tensor:
    """KL(chances ‖ softmax(logits)): [B, K], [B, K] -> [B]."""
    return tf.reduce_sum(chances * (tf.math.log(chances + 1e-12) - tf.nn.log_softmax(logits)), axis=1)


def blend(target: Tensor, online: Tensor, share: Tensor) -> Tensor:
    """A soft target update (Lillicrap et al., 2016): θ' = (1 - τ) · θ' + τ · θ."""
    return (1 - share) * target + share * online


def with_targets(q: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """A copy of the outputs [B, A] in which each taken action's is replaced by its target [B]."""
    return tf.where(tf.one_hot(actions, q.shape[1], True, False), targets[:, None], q)


def squared(errors: Tensor) -> Tensor:
    return tf.square(errors)


def huber(errors: Tensor) -> Tensor:
    """e²/2 within 1 of zero, |e| - 1/2 beyond: a large error pulls no harder than an error of 1."""
    size = tf.abs(errors)
    return tf.where(size <= 1, tf.square(errors) / 2, size - 0.5)


LOSSES = {"squared": squared, "huber": huber}


def cross_entropy(sums: Tensor, targets: Tensor) -> Tensor:
    """The loss for Q = tanh(sums), with Q and its target read as chances of winning; zero where they agree.

    Its slope is Q - target. The squared error's fades near ±1, where a win now must stand out from a win later.
    """
    win = tf.clip_by_value((1 + targets) / 2, 0, 1)
    entropy = -tf.math.xlogy(win, win) - tf.math.xlogy(1 - win, 1 - win)
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=win, logits=2 * sums) - entropy
