"""The arithmetic of targets and losses, as small functions on tensors."""

from dqn_games.networks.backends import Tensor, tf
from dqn_games.networks.graph import Network

VERY_LOW = -1e30  # stands in for the Q of an illegal action, so that it is never the highest


def best_legal(q: Tensor, legal: Tensor) -> Tensor:
    """The legal action with the highest Q: [B, A], [B, A] -> [B]."""
    return tf.argmax(tf.where(legal, q, VERY_LOW), axis=1, output_type=tf.int32)


def pick(outputs: Tensor, actions: Tensor) -> Tensor:
    """Each row's entry for its action: [B, A, ...], [B] -> [B, ...]."""
    rows = tf.range(tf.shape(actions)[0])
    return tf.gather_nd(outputs, tf.stack([rows, actions], axis=1))


def gap(q: Tensor, actions: Tensor, legal: Tensor) -> Tensor:
    """How far each row's action is below its best legal one: [B, A], [B], [B, A] -> [B].

    Advantage learning (Bellemare et al., 2016) widens this gap, so that small errors in Q seldom change the move.
    """
    return tf.reduce_max(tf.where(legal, q, VERY_LOW), axis=1) - pick(q, actions)


def huber(errors: Tensor, limit: Tensor = 1.0) -> Tensor:
    """Half the squared error up to `limit`, and a straight line beyond it."""
    size = tf.abs(errors)
    return tf.where(size <= limit, tf.square(errors) / 2, limit * (size - limit / 2))


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The loss for Q = tanh(logits), with Q and its target read as chances of winning. It is zero where they agree.

    Its slope is Q - target. The squared error's slope fades near ±1, where a win now must stand out from a win later.
    """
    win = tf.clip_by_value((1 + targets) / 2, 0, 1)
    entropy = -tf.math.xlogy(win, win) - tf.math.xlogy(1 - win, 1 - win)
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=win, logits=2 * logits) - entropy


# The rest is for C51 (Bellemare et al., 2017), whose network gives each action a chance for each of K returns.


def best_chances(network: Network, states: Tensor, legal: Tensor, double: bool) -> Tensor:
    """The distribution [B, K] that the target network gives to the best action in each state."""
    logits = network.logits_of(states, network.target_model)
    q = network.online(states) if double else network.q_of(logits)
    best_action = best_legal(q, legal)
    return tf.nn.softmax(pick(network.by_atom(logits), best_action))


def divergence(network: Network, actions: Tensor, wanted: Tensor) -> Tensor:
    """How far [B] the online network's distribution for each action is from the `wanted` one [B, K]."""
    log_chances = tf.nn.log_softmax(pick(network.by_atom(network.logits), actions))
    return tf.reduce_sum(wanted * (tf.math.log(wanted + 1e-12) - log_chances), axis=1)


def projected(rewards: Tensor, discounts: Tensor, next_chances: Tensor, support: Tensor) -> Tensor:
    """The distribution [B, K] of reward + discount · return, on the evenly spaced returns of `support` [K].

    Each of those returns is called an atom. An atom's chance is shared between the two atoms around the place where
    it lands, which keeps the mean. A negative discount turns the distribution round.
    """
    count, atoms = tf.shape(rewards)[0], support.shape[0]
    landed = rewards[:, None] + discounts[:, None] * support
    place = tf.clip_by_value((landed - support[0]) / (support[1] - support[0]), 0, atoms - 1)
    atom_below = tf.minimum(tf.floor(place), atoms - 2)
    share_above = next_chances * (place - atom_below)
    share_below = next_chances - share_above
    slots = tf.cast(atom_below, tf.int32) + atoms * tf.range(count)[:, None]
    chances = tf.math.unsorted_segment_sum([share_below, share_above], [slots, slots + 1], count * atoms)
    return tf.stop_gradient(tf.reshape(chances, [count, atoms]))
