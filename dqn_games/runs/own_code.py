"""`--network` and `--learner`: loads a user's own, and refuses one that would not do what it seems to do.

A config holds only their names. The code itself is an `OwnCode`, which is passed beside the config.
"""

import copy
import difflib
import inspect
import math
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from dqn_games.learners.checked import TAKEN, Checked, containers_of, fault, members_of
from dqn_games.learners.dqn import DQN
from dqn_games.learners.self_play import SelfPlay
from dqn_games.learners.settings import DQNSettings
from dqn_games.networks.backends import load_keras, load_tensorflow
from dqn_games.networks.keras import OwnNetwork
from dqn_games.networks.settings import KerasSettings, NeuralSettings
from dqn_games.own import user_code
from dqn_games.own.calls import seeded
from dqn_games.runs.settings import Config
from dqn_games.support.arrays import random_choice
from dqn_games.support.errors import InputError, flag, unknown

NetworkLike: TypeAlias = str | Callable[..., Any]
LearnerLike: TypeAlias = str | type[DQN]

METHODS = ("explore", "reward", "sample", "target", "loss")
_CHOICES = f"a subclass may replace {', '.join(METHODS)}"
_TRIAL_ROUNDS = 30


class OwnCode(NamedTuple):
    """This is the network and the learner that the user gave, if any."""

    network: OwnNetwork | None = None
    learner: type[DQN] | None = None

    def for_a_trial(self) -> "OwnCode":
        """Return this code for a run that is thrown away. It fills copies of the lists and dicts in the class."""
        if self.learner is None:
            return self
        copies = copy.deepcopy(containers_of(self.learner))
        return self._replace(learner=type(self.learner.__name__, (self.learner,), copies))


NO_OWN_CODE = OwnCode()


def load_own_code(network: NetworkLike | None = None, learner: LearnerLike | None = None) -> OwnCode:
    """Run the files of those that are named as FILE.py:Name."""
    return OwnCode(
        None if network is None else _load_network(network), None if learner is None else _load_learner(learner)
    )


def with_own_code(config: Config, own: OwnCode, resumed: bool = False) -> Config:
    """Return a new run's config, with the names of `own` in it. A `resumed` run takes only the code that it had."""
    if resumed:
        check_stored_network(config, own)
    elif own.network is not None:
        config = _with_network(config, own.network)
    return _with_learner(config, own.learner, resumed)


# A network of one's own


def check_stored_network(config: Config, own: OwnCode) -> None:
    """Refuse unless `own` has the network that a stored run was trained with, or both have none."""
    if isinstance(config.network, KerasSettings):
        named_network(config.network, own)
    elif own.network is not None:
        raise InputError("that run was not trained with a network of your own")


def named_network(settings: KerasSettings, own: OwnCode) -> OwnNetwork:
    """Return the user's network, which must be the one that the settings name."""
    if own.network is None:
        typed = f"FILE.py:{settings.function}"
        raise InputError(
            f"this run has a network of your own; name it as RUN+{typed}, or in training as {flag('network')} {typed}"
        )
    if own.network.name != settings.function:
        raise InputError(f"that run's network is made by the function {settings.function}, not {own.network.name}")
    return own.network


def _load_network(network: NetworkLike) -> OwnNetwork:
    if not isinstance(network, str):
        name, function = str(getattr(network, "__name__", type(network).__name__)), network
    elif halves := user_code.split_name(network):
        load_keras()
        name, function = halves[1], user_code.member(*halves, "network function")
    else:
        raise InputError(f"a network is named as FILE.py:function, not '{network[:200]}'")
    is_a_model = hasattr(type(function), "stateless_call")  # which is callable too
    if is_a_model or not callable(function):
        raise InputError(f"a network is a function(input_shape, actions) that returns a Keras model, and {name} is not")
    return OwnNetwork(name, function)


def _with_network(config: Config, network: OwnNetwork) -> Config:
    """The user's network keeps the preset's encoder and output."""
    old = config.network
    if not isinstance(old, NeuralSettings):
        raise InputError(
            f"preset {config.preset} learns tables, not a network; for a network of your own, try preset dqn"
        )
    if old.atoms > 1 or old.noise:
        raise InputError("a network of your own cannot have network.atoms or network.noise; start from preset dqn")
    kept = old.model_dump(include=set(NeuralSettings.model_fields) - {"kind"})
    return config.model_copy(update={"network": KerasSettings(kind="keras", function=network.name, **kept)})


# A learner of one's own


def learner_class(config: Config, own: OwnCode, base: type[DQN]) -> type[DQN]:
    """Return the class of a run's agents. `Checked` stands before the user's methods, and those before `base`."""
    if own.learner is None:
        return base
    numbers = _own_settings(own.learner, config)
    about = {"_users_class": own.learner, "_replaced": frozenset(members_of(own.learner)), "_own_settings": numbers}
    bases = (Checked, own.learner) if issubclass(own.learner, base) else (Checked, own.learner, base)
    return type(own.learner.__name__, bases, {**numbers, **about})


def _load_learner(learner: LearnerLike) -> type[DQN]:
    """Return the class, and run its file if it is named as FILE.py:Class."""
    found: Any = learner
    if isinstance(learner, str):
        if not (halves := user_code.split_name(learner)):
            raise InputError(f"a learner is named as FILE.py:Class, not '{learner[:200]}'")
        load_tensorflow()
        with seeded(0):  # random numbers that the file draws as it loads must be the same in a resumed run
            found = user_code.member(*halves, "learner class")
    if isinstance(found, DQN):
        raise InputError(f"a learner is a class, so write {type(found).__name__} without ()")
    if not (isinstance(found, type) and issubclass(found, DQN)):
        name = getattr(found, "__name__", repr(found)[:80])
        raise InputError(f"a learner is a subclass of dqn_games.DQN, and {name} is not")
    return found


def _with_learner(config: Config, subclass: type[DQN] | None, resumed: bool) -> Config:
    """A new run takes its `own` settings from the class. A stored one (`resumed`) takes only the class that it had."""
    settings = config.learner
    stored_name = settings.subclass if isinstance(settings, DQNSettings) else ""
    if subclass is None:
        if stored_name:
            raise InputError(f"this run has a learner of your own; name it as {flag('learner')} FILE.py:{stored_name}")
        if config.own:
            key = next(iter(config.own))
            raise InputError(f"own.{key} is for a learner of your own; name that with {flag('learner')}")
        return config
    if not isinstance(settings, DQNSettings):
        raise InputError(
            f"preset {config.preset} has the {settings.kind} learner, which is not a DQN; use {flag('preset')} dqn"
        )
    if resumed and not stored_name:
        raise InputError("that run was not trained with a learner of your own")
    if resumed and subclass.__name__ != stored_name:
        raise InputError(f"that run's learner is the class {stored_name}, not {subclass.__name__}")

    members = members_of(subclass)
    _refuse_wrong_names(subclass, members)
    if not resumed:  # a stored run goes on as it began
        _refuse_unused_members(subclass, members, settings)
    _refuse_ignored_methods(subclass, members, config, settings)
    if resumed:
        return config
    _refuse_unknown_settings(subclass, config)
    named = settings.model_copy(update={"subclass": subclass.__name__, "strict": True})
    return config.model_copy(update={"learner": named, "own": _own_settings(subclass, config)})


def _refuse_wrong_names(subclass: type, members: dict[str, Any]) -> None:
    """Refuse a name that DQN needs for something else."""
    for name in members:
        if name in METHODS and not callable(getattr(subclass, name)):
            raise fault(subclass, name, "DQN has a method of that name, so call this attribute something else")
        if name in TAKEN and name not in METHODS:
            raise fault(subclass, name, f"DQN uses that name itself, so choose another; {_CHOICES}")
        if inspect.ismemberdescriptor(members[name]):
            raise fault(subclass, name, "a run cannot save a slot, so leave out __slots__ or slots=True")


def _refuse_unused_members(subclass: type, members: dict[str, Any], settings: DQNSettings) -> None:
    """Refuse a method that no other one names, which is most likely misspelt, and a number that DQN would ignore."""
    for name, value in members.items():
        others = [other for other_name, other in members.items() if other_name != name]
        if name in (*METHODS, "__init__", "__post_init__") or name in _used_names(others):
            continue
        if inspect.isfunction(value) or isinstance(value, staticmethod | classmethod):
            nearest = difflib.get_close_matches(name.lower(), METHODS, n=1, cutoff=0.5)
            advice = f"did you mean '{nearest[0]}'?" if nearest else _CHOICES
            raise fault(subclass, name, f"nothing would ever call this method; {advice}")
        if name in type(settings).model_fields:
            raise fault(subclass, name, f"nothing uses this attribute; to change DQN's own, set learner.{name}")


def _refuse_ignored_methods(subclass: type, members: dict[str, Any], config: Config, settings: DQNSettings) -> None:
    network = config.network
    obstacles = {}
    if settings.priority:
        obstacles["sample"] = "a prioritised replay draws its own batches; add --set learner.priority=0"
    if settings.epochs:
        obstacles["loss"] = "the whole-output fit has its own loss; add --set learner.epochs=0"
    if not isinstance(network, NeuralSettings):
        reason = f"network.kind is {network.kind}, which has its own update; use {flag('preset')} dqn"
        obstacles |= {"target": reason, "loss": reason}
    elif network.atoms > 1:
        reason = "a network that predicts a distribution has its own target and loss; add --set network.atoms=1"
        obstacles |= {"target": reason, "loss": reason}
    if ignored := [name for name in obstacles if name in members]:
        reasons = ". Also, ".join(dict.fromkeys(obstacles[name] for name in ignored))
        raise fault(subclass, ignored[0], f"preset {config.preset} would ignore it, since {reasons}")


def _refuse_unknown_settings(subclass: type, config: Config) -> None:
    numbers = _numbers_of(subclass)
    for name in config.own:
        if not numbers:
            raise InputError(f"unknown setting 'own.{name[:80]}': {subclass.__name__} has no number in its class")
        if name not in numbers:
            raise unknown("setting", f"own.{name}", [f"own.{known}" for known in numbers], likeness=0.75)


def _numbers_of(subclass: type) -> dict[str, float]:
    """Return the public, finite numbers of a class. These are its settings."""
    numbers = {}
    for name, value in members_of(subclass).items():
        is_number = isinstance(value, int | float | np.integer | np.floating)
        if is_number and math.isfinite(value) and not name.startswith("_"):
            numbers[name] = value.item() if isinstance(value, np.generic) else value
    return numbers


def _own_settings(subclass: type, config: Config) -> dict[str, float]:
    """Return the class's numbers, with the config's values in their place."""
    numbers = _numbers_of(subclass)
    for name, value in config.own.items():
        default = numbers.get(name, value)
        keeps_type = isinstance(default, float) or (type(default) is int and value == int(value))
        numbers[name] = type(default)(value) if keeps_type else value
    return numbers


def _used_names(members: Iterable[Any]) -> set[str]:
    """Return the names in these methods and properties, and in the other functions of their file."""
    unwrapped = [inspect.unwrap(getattr(member, "fget", member)) for member in members]
    methods = [method for method in unwrapped if inspect.isfunction(method)]
    methods = [method for method in methods if method.__code__.co_filename != "<string>"]  # a dataclass writes those
    beside = [value for method in methods for value in method.__globals__.values() if inspect.isfunction(value)]
    return {name for function in (*methods, *beside) for name in _names_in(function.__code__)}


def _names_in(code: CodeType) -> set[str]:
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, str):  # as in getattr(self, "helper")
            names.add(constant)
        elif isinstance(constant, CodeType):  # a function inside this one
            names |= _names_in(constant)
    return names


def try_out(play: SelfPlay, config: Config) -> None:
    """Play a few rounds and make an update, then undo it all. So a subclass's mistakes show before a folder is made."""
    settings = config.learner
    if not isinstance(settings, DQNSettings) or not settings.subclass:
        return
    agents = cast(list[Checked], play.learners)
    for agent in agents:
        _refuse_overwritten_settings(agent, config)
    start = copy.deepcopy(play.get_state())
    rounds_to_fill_a_batch = math.ceil(settings.batch_size / config.parallel_games) + settings.n_step
    for _ in range(max(_TRIAL_ROUNDS, 2 * rounds_to_fill_a_batch)):
        play.round()
    for agent in agents:
        if len(agent.replay) >= settings.batch_size:
            places = agent.sample(len(agent.replay), settings.batch_size, np.random.default_rng(0))
            loss, mean_q, _ = agent.update(agent.replay.at(places), 0.0)
            agent.progress.add(loss, mean_q)
        agent.verify()
    _refuse_unrepeatable(agents[0], play)
    play.set_state(start)


def _refuse_overwritten_settings(agent: Checked, config: Config) -> None:
    for name, value in config.own.items():
        if not np.array_equal(agent._after_init.get(name, value), value):
            raise InputError(
                f"{type(agent).__name__}.__init__ sets self.{name}, so the setting own.{name} = {value} would be "
                "ignored; give that number only in the class, and not in __init__"
            )


def _refuse_unrepeatable(agent: Checked, play: SelfPlay) -> None:
    """Ask each method the same questions twice, from the same saved state. It must give the same answers."""
    rng, before = np.random.default_rng(0), play.state
    actions = random_choice(before.legal, rng)
    after = play.game.step(before, actions, rng)
    q = rng.random(before.legal.shape, np.float32)
    questions = {
        "explore": lambda rng: agent.explore(q, before.legal, play.step, rng),
        "reward": lambda rng: agent.reward(before, actions, after),
    }
    if len(agent.replay) >= agent.settings.batch_size:
        questions["sample"] = lambda rng: agent.sample(len(agent.replay), agent.settings.batch_size, rng)
    state = copy.deepcopy(agent.get_state())
    for method in sorted(questions.keys() & members_of(type(agent)).keys()):
        answers = []
        for _ in range(2):
            agent.set_state(copy.deepcopy(state))
            rng = np.random.default_rng(0)
            answers.append([questions[method](rng) for _ in range(_TRIAL_ROUNDS)])
        if not np.array_equal(answers[0], answers[1]):
            raise fault(
                agent._users_class,
                method,
                "it gives other results when asked the same again, so a run could not repeat or resume. "
                "Draw random numbers from `rng` or np.random, and keep what changes in attributes of self",
            )
