"""A subclass of DQN: it trains as written, resumes exactly, and each mistake gets one line."""

import ast
import collections
import dataclasses
import random
import runpy
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dqn_games
from dqn_games.learners.checked import TAKEN
from dqn_games.networks.backends.tensorflow import tf
from dqn_games.runs import config
from dqn_games.runs.build import make_self_play
from dqn_games.runs.own_code import OwnCode, with_own_code
from tests.small_games import Bet, Corridor
from tests.support import ROOT, bits, save_as_format_1, stopped_at

SMALL = {
    "steps": 128,
    "parallel_games": 8,
    "network.dense": [],
    "threads": 1,
    "learner.batch_size": 8,
    "learner.moves_per_update": 8,
    "learner.learning_starts": 0,
    "learner.epsilon_updates": 5,
    "eval.every": 0,
}
TINY_CONNECT_FOUR = "--game connect4 --preset classic --set network.encoder=planes --set network.convolutions=[] "
FLAGS = [*TINY_CONNECT_FOUR.split(), *(f"--set={key}={value}" for key, value in SMALL.items()), "--run", "run"]


def train(game, run, learner, settings={}, **more):  # noqa: B006
    return dqn_games.train(game, "dqn", run, SMALL | settings, learner=learner, **more)


def example(file, name):
    return runpy.run_path(str(ROOT / "examples" / "learners" / file))[name]


def write(body):
    """The body starts on line 5."""
    head = "import numpy as np\nimport tensorflow as tf\nimport dqn_games\nclass Mine(dqn_games.DQN):\n"
    Path("mine.py").write_text(head + textwrap.indent(body, "    "))


def test_a_subclass_that_changes_nothing_gives_the_same_bits():
    class Same(dqn_games.DQN):
        pass

    train(Bet(), "plain", None), train(Bet(), "same", Same)
    assert bits("plain") == bits("same")


class Everything(dqn_games.DQN):
    """All five methods, with a memory. It learns that every move is worth `bonus`."""

    bonus = 1

    def __init__(self):
        self.visits = collections.Counter()

    def explore(self, q, legal, step, rng):
        self.calls = getattr(self, "calls", 0) + 1
        actions = np.where(legal, rng.random(q.shape) + self.calls % 3 * q, -np.inf).argmax(axis=1)
        self.visits.update(actions)
        return actions

    def reward(self, before, actions, after):
        after.rewards[:] = self.bonus
        return after.rewards

    def sample(self, size, count, rng):
        return (rng.integers(size, size=count) + self.visits[0]) % size

    def target(self, batch, online, frozen):
        return batch.reward

    def loss(self, batch, q, y):
        return tf.reduce_sum(tf.square(q - y[:, None]), axis=1)


@pytest.mark.slow
def test_all_five_methods_are_obeyed_and_the_run_resumes_exactly_with_its_own_settings():
    settings = {"own.bonus": -7.5, "learner.learning_rate": 0.08, "learner.schedule_steps": 800, "steps": 800}
    settings |= {"network.output_scale": 5, "learner.decay_share": 0.5}
    agent = train(Corridor(), "whole", Everything, settings)
    assert agent.values(Corridor().start(1, None)) == pytest.approx(-7.5, abs=0.3)
    assert bits("whole")["tally"]["totals"]["score"] >= 0, "the shaping reached the game's score"
    assert config.for_game(None, Path("whole/config.toml"), {}).own == {"bonus": -7.5}

    with stopped_at(400):
        train(Corridor(), "parts", Everything, settings)
    with pytest.raises(ValueError, match=r"`learner` FILE\.py:Everything"):
        dqn_games.train(Corridor(), resume="parts")
    dqn_games.train(Corridor(), resume="parts", learner=Everything)
    assert bits("parts") == bits("whole")


def test_another_objects_attribute_may_have_a_name_that_dqn_uses():
    class Noting(dqn_games.DQN):
        notes = SimpleNamespace()

        def explore(self, q, legal, step, rng):
            notes = self.notes
            notes.updates = self.notes.replay = step
            return super().explore(q, legal, step, rng)

    train(Bet(), "run", Noting)
    assert Noting.notes.updates == Noting.notes.replay > 0


def test_a_budgets_trial_leaves_nothing_in_the_classs_containers(monkeypatch):
    class Counting(dqn_games.DQN):
        moves = collections.Counter()  # noqa: RUF012

        def explore(self, q, legal, step, rng):
            self.moves["all"] += len(q)
            return super().explore(q, legal, step, rng)

    monkeypatch.setattr("dqn_games.training.budget.rounded", lambda steps: 128)
    monkeypatch.setattr("dqn_games.training.budget._TRIAL_SECONDS", (0.05, 0.05))
    settings = {key: value for key, value in SMALL.items() if key != "steps"}
    dqn_games.train(Corridor(), "dqn", "run", settings, learner=Counting, budget=600)
    assert Counting.moves == {"all": 128}


def test_advice_to_set_a_value_stays_whole_in_python():
    with pytest.raises(ValueError, match=r"add --set learner\.priority=0"):
        train(Corridor(), "run", Everything, {"learner.priority": 0.5})


def test_a_file_trains_with_a_network_of_ones_own_and_plays_without_the_file(cli):
    write("tau = 2.0\ndef explore(self, q, legal, step, rng):\n    return legal.argmax(axis=1) * int(self.tau == 3)")
    Path("net.py").write_text("import keras\ndef net(shape, n): return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(n)])")  # noqa: E501  # fmt: skip
    cli("dqn-train", *FLAGS, "--learner", "mine.py:Mine", "--set", "own.tua=3").refused("did you mean 'own.tau'")
    cli("dqn-train", *FLAGS, "--learner", "mine.py:Mine", "--set", "own.tau=hot").refused("own.tau must be a number")
    cli("dqn-train", *FLAGS, "--set", "own.tau=3").refused("--learner")
    result = cli("dqn-train", *FLAGS, "--learner", "mine.py:Mine", "--set", "own.tau=3", "--network", "net.py:net")
    assert result.code == 0, result
    Path("mine.py").unlink()
    assert dqn_games.load_agent("run+net.py:net").q_values(np.zeros((1, 6, 7), int)).shape == (1, 7)


def test_a_table_takes_an_exploration_of_ones_own():
    class Last(dqn_games.DQN):
        def explore(self, q, legal, step, rng):
            return np.full(len(q), 1)

    table = {"network.kind": "table", "learner.target_every": 0, "learner.loss": "squared", "learner.opening_moves": 0}
    settings = {key: value for key, value in SMALL.items() if key != "network.dense"} | table | {"steps": 320}
    agent = dqn_games.train(Corridor(), "dqn", "run", settings, learner=Last)
    assert set(agent.q_functions[0]._q.nonzero()[1]) == {1}


TARGET, LOSS = "def target(self, batch, online, frozen):\n    ", "def loss(self, batch, q, y):\n    "
EXPLORE, SAMPLE = "def explore(self, q, legal, step, rng):\n    ", "def sample(self, size, count, rng):\n    "
REWARD = "def reward(self, before, actions, after):\n    "


@pytest.mark.parametrize(
    ("body", "setting", "words"),
    [
        (TARGET + "return frozen(batch.next_state)", "", ["line 5", "Mine.target", "shape [8], not [8, 7]"]),
        (TARGET + "return batch.rewards", "", ["line 6", "Mine.target", "AttributeError", "a batch has state"]),
        (TARGET + "return np.max(frozen(batch.state), 1)", "", ["line 6", "use tf functions"]),
        (TARGET + "return batch.reward / batch.reward", "", ["Mine.target", "NaN"]),
        (TARGET + "return tf.random.normal([8])", "", ["Mine.target", "tf.random"]),
        (TARGET + "return batch.reward + frozen(batch.state)", "", ["[8] and [8,7] do not fit", "x[:, None]"]),
        (TARGET + "return batch.done", "", ["line 6", "batch.discount is 0"]),
        (TARGET + "return self.gamma", "", ["line 6", "self.settings.gamma"]),
        (LOSS + "return y - q", "", ["line 6", "[8] and [8,7] do not fit", "batch_dims=1"]),
        (LOSS + "return q[batch.action]", "", ["line 6", "batch_dims=1"]),
        (LOSS + "return tf.gather(q, batch.action, axis=1)", "", ["not [8, 8]", "batch_dims=1"]),
        (LOSS + "return tf.reduce_mean(q)", "", ["leave out the mean"]),
        (LOSS + "return 1 + (y > 0)", "", ["line 6", "tf.cast"]),
        (LOSS + "return y * batch.action", "", ["line 6", "tf.cast"]),
        (SAMPLE + "return size * rng.random(count)", "", [".astype(int)"]),
        (REWARD + "after.rewards[:] = 0", "", ["`return` missing"]),
        (REWARD + "return 0 if after.done else 1", "", ["line 6", "np.where"]),
        (LOSS + "return tf.square(y)", "", ["Mine.loss", "no gradient"]),
        (LOSS + "return tf.sqrt(0 * q[:, 0])", "", ["Mine.loss", "gradient is NaN"]),
        (EXPLORE + "return np.zeros(len(q), int)", "", ["Mine.explore", "illegal action 0"]),
        (SAMPLE + "return np.full(count, size)", "", ["Mine.sample", "illegal place"]),
        (REWARD + "return after.rewards[:, 0]", "", ["Mine.reward", "[8, 2], not [8]", "x[:, None]"]),
        (REWARD + "return after.rewards + 1", "learner.both_seats=true", ["add up to zero"]),
        ("def targte(self, batch, online, frozen): ...", "", ["line 5", "did you mean 'target'"]),
        (REWARD.replace("reward", "rewards") + "return after.rewards", "", ["did you mean 'reward'"]),
        (LOSS.replace("loss", "Loss") + "return super().Loss(batch, q, y)", "", ["did you mean 'loss'"]),
        ("def choose_action(self): ...", "", ["nothing would ever call"]),
        ("def update(self): ...", "", ["DQN uses that name"]),
        (EXPLORE + "self.q = q", "", ["self.q"]),
        ("def __init__(self):\n    self.replay = []", "", ["line 6", "sets self.replay"]),
        (EXPLORE + "self._step += 1", "", ["line 6", "sets self._step"]),
        (TARGET + "return batch.reward * np.random.rand()", "", ["Mine.target", "keeps its first value"]),
        (TARGET + "return batch.reward * self.progress.updates", "", ["Mine.target", "keeps its first value"]),
        ("n = 0\n" + LOSS + "self.n += 1; return q[:, 0] / self.n", "", ["Mine.loss", "keeps its first value"]),
        (f"dice = np.random.default_rng()\n{SAMPLE}return self.dice.integers(size, size=count)", "", ["not repeat"]),
        (TARGET + "...", "network.atoms=5", ["network.atoms=1"]),
        (SAMPLE + "...", "learner.priority=0.5", ["learner.priority=0"]),
        (LOSS + "...", "learner.epochs=1", ["learner.epochs=0"]),
    ],
)
def test_a_mistake_gets_one_line_and_no_folder(cli, body, setting, words):
    write(body)
    more = ["--set", "learner.both_seats=true"] if body.startswith((TARGET, LOSS)) else []
    more += ["--set", setting] if setting else []
    cli("dqn-train", *FLAGS, *more, "--learner", "mine.py:Mine").refused("mine.py", *words)
    assert not Path("run").exists()


def test_a_second_method_may_share_its_name_with_a_field_and_a_stored_run_may_have_an_uncalled_method():
    class Mine(dqn_games.DQN):
        def rewards(self, after):
            return after.rewards

        def reward(self, before, actions, after):
            return self.rewards(after)

    settings = config.for_game(Corridor(), None, {"preset": "dqn"})
    stored = with_own_code(settings, OwnCode(learner=Mine))
    del Mine.reward
    assert with_own_code(stored, OwnCode(learner=Mine), resumed=True).learner.subclass == "Mine"


def test_every_attribute_of_dqn_is_known_to_be_taken():
    for changes in ({}, {"learner.epochs": 1}):
        settings = config.for_game(Corridor(), None, {"preset": "dqn", **SMALL, **changes})
        assert vars(make_self_play(settings, Corridor()).learners[0]).keys() <= TAKEN


FAST = {"learner.learning_rate": 0.08, "learner.schedule_steps": 800, "steps": 800, "learner.decay_share": 0.5}


def test_epsilon_falls_inside_a_target():
    class Following(dqn_games.DQN):
        def target(self, batch, online, frozen):
            return 0 * batch.reward + self.epsilon

        def loss(self, batch, q, y):
            return tf.reduce_sum(tf.square(q - y[:, None]), axis=1)

    agent = train(Corridor(), "run", Following, FAST | {"learner.epsilon_final": 0.25, "network.output_scale": 1})
    assert agent.values(Corridor().start(1, None)) == pytest.approx(0.25, abs=0.1)


@pytest.mark.slow
def test_a_number_of_the_target_that_changes_late_stops_the_run_but_not_one_that_began_unverified(capsys):
    class Late(dqn_games.DQN):
        trust = 1.0

        def explore(self, q, legal, step, rng):
            self.trust = 1.0 if step < 400 else 0.5
            return super().explore(q, legal, step, rng)

        def target(self, batch, online, frozen):
            return self.trust * batch.reward

    with pytest.raises(ValueError, match=r"Late\.target: it uses a Python number that changes"):
        train(Corridor(), "run", Late, {"steps": 800})
    with pytest.raises(ValueError, match="a Python number that changes"):
        dqn_games.train(Corridor(), resume="run", learner=Late)
    train(Corridor(), "old", Late)
    save_as_format_1("old")
    assert dqn_games.train(Corridor(), settings={"steps": 800}, resume="old", learner=Late).steps == 800
    assert "This run began that way" in capsys.readouterr().err


@dataclasses.dataclass
class Paying(dqn_games.DQN):
    bonus: float = 1.0

    def __post_init__(self):
        self.twice = 2 * self.bonus

    def reward(self, before, actions, after):
        return np.full_like(after.rewards, self.twice)


def test_a_dataclass_takes_its_settings():
    train(Corridor(), "run", Paying, {"own.bonus": 3})
    assert set(bits("run")["agents"]["0"]["own"]["twice"].values()) == {"6.0"}


class Overwriting(dqn_games.DQN):
    bonus = 1.0

    def __init__(self):
        self.bonus = 1.0


class Shadowing(dqn_games.DQN):
    gamma = 0.5


class Rolling(dqn_games.DQN):
    def __init__(self):
        self.dice = np.random.default_rng()

    def sample(self, size, count, rng):
        return self.dice.integers(size, size=count)


@pytest.mark.parametrize(
    ("learner", "settings", "words"),
    [
        (Overwriting, {"own.bonus": 3}, "own.bonus = 3.0 would be ignored"),
        (Shadowing, {}, "set learner.gamma"),
        (Rolling, {}, "self.dice changes, and a run cannot save this Generator"),
    ],
)
def test_what_would_be_ignored_or_lost_is_refused(learner, settings, words):
    with pytest.raises(ValueError, match=words):
        train(Corridor(), "run", learner, settings)
    assert not Path("run").exists()


class Careless(dqn_games.DQN):
    """It draws from the shared generators, and keeps an infinity, a NumPy number, a deque and a constant object."""

    def __init__(self):
        self.best, self.tilt = -np.inf, np.random.rand()
        self.limits, self.recent, self.folder = [np.inf, np.nan], collections.deque(maxlen=3), Path("notes")

    def explore(self, q, legal, step, rng):
        self.best = max(self.best, q.max())
        assert np.ndim(self.best) == 0 and self.recent.maxlen == 3 and self.limits[0] == np.inf
        self.recent.append(random.random())
        return np.where(legal, np.random.rand(*q.shape), -1).argmax(axis=1)

    def reward(self, before, actions, after):
        return after.rewards + self.tilt * sum(self.recent) * np.random.rand()

    def sample(self, size, count, rng):
        return np.array(random.choices(range(size), k=count))


@pytest.mark.slow
def test_shared_generators_follow_the_seed_and_resume_exactly_and_are_left_as_they_were():
    np.random.seed(1)
    train(Corridor(), "whole", Careless)
    assert np.random.rand() == np.random.RandomState(1).rand()
    with stopped_at(64):
        train(Corridor(), "parts", Careless)
    dqn_games.train(Corridor(), resume="parts", learner=Careless)
    assert bits("parts") == bits("whole")
    assert len(set(ast.literal_eval(bits("whole")["agents"]["0"]["own"]["recent"]["text"]))) == 3


BATCH = SimpleNamespace(
    state="now",
    next_state="later",
    action=tf.constant([0, 0]),
    reward=tf.constant([1.0, 1.0]),
    discount=tf.constant([0.5, 0.0]),
    next_legal=tf.constant([[True, True, False]] * 2),
)


def online(state):
    return tf.constant([[9.0, 0, 99]] * 2)


def frozen(state):
    return tf.constant([[0.0, 0, 0] if state == "now" else [2.0, 4, 99]] * 2)


def test_the_examples_targets_on_paper():
    def target(file, name, **attributes):
        return type(name, (example(file, name),), attributes)().target(BATCH, online, frozen).numpy()

    assert target("double_dqn.py", "DoubleDQN") == pytest.approx([1 + 0.5 * 2, 1])
    assert target("expected_sarsa.py", "ExpectedSarsa", random_share=0.5) == pytest.approx([1 + 0.5 * 3.5, 1])
    bonus, soft_max = 0.9 * 0.5 * np.log(1 / 3), 0.5 * np.log(np.exp(4) + np.exp(8))
    assert target("munchausen.py", "Munchausen", tau=0.5) == pytest.approx([1 + bonus + 0.5 * soft_max, 1 + bonus])


def test_boltzmanns_chances_on_paper():
    q, legal = np.tile([0, np.log(3), 50], (4000, 1)), np.tile([True, True, False], (4000, 1))
    actions = example("boltzmann.py", "Boltzmann")().explore(q, legal, 0, np.random.default_rng(0))
    assert np.bincount(actions, minlength=3) / 4000 == pytest.approx([0.25, 0.75, 0], abs=0.02)


def test_the_recent_examples_chances_on_paper():
    places = example("recent.py", "Recent")().sample(4, 8000, np.random.default_rng(0))
    assert np.bincount(places) / 8000 == pytest.approx([1 / 16, 3 / 16, 5 / 16, 7 / 16], abs=0.02)
