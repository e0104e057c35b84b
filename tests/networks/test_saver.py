"""Play reads Saver's files with NumPy alone. TensorFlow's own reader must agree."""

from pathlib import Path

import numpy as np

from dqn_games.networks.backends.tensorflow import tf, v1
from dqn_games.networks.saver import MemorySaver, read_variables


def test_numpy_reads_what_tensorflow_reads():
    """The names are made out of order, and their order as texts is not that of their numbers."""
    shapes = {"value/weights": (3, 1), "block10/mix": (2, 5), "block2/mix": (7,), "block1/mix_spread": (1, 3, 3)}
    rng = np.random.default_rng(0)
    with tf.Graph().as_default(), v1.Session() as session:
        variables = [tf.Variable(rng.random(shape, np.float32), name=name) for name, shape in shapes.items()]
        session.run(v1.global_variables_initializer())
        files = MemorySaver(variables).save(session)
    for suffix, data in files.items():
        Path(f"network.{suffix}").write_bytes(data)

    ours, theirs = read_variables(files, shapes), tf.train.load_checkpoint("./network")
    for name in shapes:
        assert np.array_equal(ours[name], theirs.get_tensor(name)), name
