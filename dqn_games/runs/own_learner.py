"""`--learner`: puts a user's subclass of DQN in the place of DQN, if it will do what it seems to do."""

import copy
import difflib
import dis
import importlib
import inspect
import itertools
import math
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, TypeAlias, cast

import numpy as np

from dqn_games.learners.checked import CONTAINERS, Checked, fault, members_of
from dqn_games.learners.dqn import DQN
from dqn_games.learners.dqn_settings import DQNSettings
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.neural import NeuralKind
from dqn_games.runs.config import Config
from dqn_games.support import user_code
from dqn_games.support.errors import InputError, notice, unknown

LearnerLike: TypeAlias = str | type[DQN]

METHODS = ("explore", "reward", "sample", "target", "loss")
_CHOICES = f"a subclass may replace {', '.join(METHODS)}"
_TRIAL_ROUNDS = 30


def with_learner(config: Config, learner: LearnerLike | None, resumed: bool = False) -> Config:
    """A new run takes its `own` settings from the class. A stored one (`resumed`) takes only the class that it had."""
    settings = config.learner
    stored_name = settings.subclass if isinstance(settings, DQNSettings) else ""
    if learner is None:
        if stored_name:
            raise InputError(f"this run has a learner of your own; name it as --learner FILE.py:{stored_name}")
        if config.own:
            raise InputError(f"own.{next(iter(config.own))} is for a learner of your own; name that with --learner")
        return config
    if not isinstance(settings, DQNSettings):
        raise InputError(
            f"preset {config.preset} has the {settings.kind} learner, which is not a DQN; use --preset dqn"
        )
    if resumed and not stored_name:
        raise InputError("that run was not trained with a learner of your own")
    subclass = _loaded(learner)
    if resumed and subclass.__name__ != stored_name:
        raise InputError(f"that run's learner is the class {stored_name}, not {subclass.__name__}")

    members = members_of(subclass)
    _refuse_wrong_names(subclass, members)
    _refuse_uncalled_methods(subclass, members, resumed)
    _refuse_ignored_methods(subclass, members, config, settings)
    own = _own_settings(subclass, members, config, resumed)
    containers = {name for name, value in members.items() if isinstance(value, CONTAINERS)}
    about = {
        "_users_class": subclass,
        "_replaced": frozenset(members),
        "_kept": frozenset(_assigned_names(members.values()) | containers),
    }
    checked = type(subclass.__name__, (Checked, subclass), {**own, **about})
    return config.model_copy(update={"learner": settings.using(checked), "own": config.own if resumed else own})


def try_out(play: SelfPlay, config: Config) -> None:
    """Play a few rounds and make an update, then undo it all. So a subclass's mistakes show before a folder is made."""
    settings = config.learner
    if not isinstance(settings, DQNSettings) or not settings.subclass:
        return
    agents = cast(list[DQN], play.learners)
    start = copy.deepcopy(play.get_state())
    rounds_to_fill_a_batch = math.ceil(settings.batch_size / config.parallel_games) + settings.n_step
    for _ in range(max(_TRIAL_ROUNDS, 2 * rounds_to_fill_a_batch)):
        play.round()
    for agent in agents:
        if len(agent.replay) >= settings.batch_size:
            places = agent.sample(len(agent.replay), settings.batch_size, np.random.default_rng(0))
            agent.update(agent.replay.at(places), 0.0)
    play.set_state(start)


def _loaded(learner: LearnerLike) -> type[DQN]:
    found: Any = learner
    if isinstance(learner, str):
        if not (halves := user_code.split_name(learner)):
            raise InputError(f"a learner is named as FILE.py:Class, not '{learner[:200]}'")
        # TensorFlow must load with our settings, before the user's file imports it.
        importlib.import_module("dqn_games.networks.backends.tensorflow")
        found = user_code.member(*halves, "learner class")
    if isinstance(found, DQN):
        raise InputError(f"a learner is a class, so write {type(found).__name__} without ()")
    if not (isinstance(found, type) and issubclass(found, DQN)):
        name = getattr(found, "__name__", repr(found)[:80])
        raise InputError(f"a learner is a subclass of dqn_games.DQN, and {name} is not")
    return found


def _refuse_wrong_names(subclass: type, members: dict[str, Any]) -> None:
    """Refuse a name that DQN needs for something else."""
    ours = {**vars(DQN), **vars(Checked)}
    taken = (ours.keys() | _assigned_names([*vars(DQN).values(), Checked.__init__])) - {"__init__", "epsilon"}
    for name, value in members.items():
        if name in METHODS and not callable(getattr(subclass, name)):
            raise fault(subclass, name, "DQN has a method of that name, so call this attribute something else")
        if name in taken and name not in METHODS:
            raise fault(subclass, name, f"DQN uses that name itself, so choose another; {_CHOICES}")
        for assigned in sorted(_assigned_names([value]) & taken):
            raise fault(subclass, name, f"it sets self.{assigned}, which DQN uses itself; choose another name")


def _refuse_uncalled_methods(subclass: type, members: dict[str, Any], resumed: bool) -> None:
    """Refuse a method that no other one names, since it is most likely misspelt. A stored run only gets a notice."""
    for name, value in members.items():
        is_method = inspect.isfunction(value) or isinstance(value, staticmethod | classmethod)
        if not is_method or name in (*METHODS, "__init__"):
            continue
        others = [other for other_name, other in members.items() if other_name != name]
        if name in _used_names(others):
            continue
        nearest = difflib.get_close_matches(name.lower(), METHODS, n=1, cutoff=0.5)
        advice = f"did you mean '{nearest[0]}'?" if nearest else _CHOICES
        error = fault(subclass, name, f"nothing would ever call this method; {advice}")
        if not resumed:
            raise error
        notice(error)


def _refuse_ignored_methods(subclass: type, members: dict[str, Any], config: Config, settings: DQNSettings) -> None:
    network = config.network
    obstacles = {}
    if settings.priority:
        obstacles["sample"] = "a prioritised replay draws its own batches; add --set learner.priority=0"
    if settings.epochs:
        obstacles["loss"] = "the whole-output fit has its own loss; add --set learner.epochs=0"
    if not isinstance(network, NeuralKind):
        reason = f"network.kind is {network.kind}, which has its own update; use --preset dqn"
        obstacles |= {"target": reason, "loss": reason}
    elif network.atom_values is not None:
        reason = "a network that predicts a distribution has its own target and loss; add --set network.atoms=1"
        obstacles |= {"target": reason, "loss": reason}
    if ignored := [name for name in obstacles if name in members]:
        reasons = ". Also, ".join(dict.fromkeys(obstacles[name] for name in ignored))
        raise fault(subclass, ignored[0], f"preset {config.preset} would ignore it, since {reasons}")


def _own_settings(subclass: type, members: dict[str, Any], config: Config, resumed: bool) -> dict[str, float]:
    """The class's numbers, with the config's values in their place."""
    numbers = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in members.items()
        if isinstance(value, int | float | np.integer | np.floating) and math.isfinite(value) and name[0] != "_"
    }
    for name in sorted(numbers.keys() & type(config.learner).model_fields.keys() - _used_names(members.values())):
        notice(f"{subclass.__name__}.{name} is not used by the class. DQN's own is the setting learner.{name}.")
    for name, value in config.own.items():
        if name not in numbers and not resumed:
            if not numbers:
                raise InputError(f"unknown setting 'own.{name[:80]}': {subclass.__name__} has no numeric attribute")
            raise unknown("setting", f"own.{name}", [f"own.{known}" for known in numbers], likeness=0.75)
        default = numbers.get(name, value)
        keeps_type = isinstance(default, float) or (type(default) is int and value == int(value))
        numbers[name] = type(default)(value) if keeps_type else value
    return numbers


def _code_of(members: Iterable[Any]) -> Iterator[CodeType]:
    """The code of these methods and properties, and of the functions inside them."""
    for member in members:
        function = inspect.unwrap(getattr(member, "fget", member))
        code = member if isinstance(member, CodeType) else getattr(function, "__code__", None)
        if code is not None:
            yield code
            yield from _code_of(inner for inner in code.co_consts if isinstance(inner, CodeType))


def _used_names(members: Iterable[Any]) -> set[str]:
    """The names in these methods, and in the other functions of their file."""
    methods = [member for member in members if inspect.isfunction(member) or hasattr(member, "fget")]
    methods += [member.__func__ for member in members if isinstance(member, staticmethod | classmethod)]
    beside = [value for method in methods for value in getattr(method, "__globals__", {}).values()]
    code = list(_code_of([*methods, *filter(inspect.isfunction, beside)]))
    texts = {value for part in code for value in part.co_consts if isinstance(value, str)}  # as in getattr(self, "f")
    return texts | {name for part in code for name in _names_in(part)}


def _names_in(code: CodeType) -> Iterator[str]:
    """The names in this code, without those like the `rewards` of `after.rewards`, which are not the learner's."""
    given = code.co_varnames[1 : code.co_argcount] if code.co_name in METHODS else ()
    for earlier, step in itertools.pairwise(dis.get_instructions(code)):
        of_an_argument = step.opname == "LOAD_ATTR" and _variable_loaded(earlier) in given
        if step.opcode in dis.hasname and not of_an_argument:
            yield step.argval


def _assigned_names(members: Iterable[Any]) -> set[str]:
    """Every NAME for which these methods have a line `self.NAME = ...`, and not `other.NAME` or `self.other.NAME`."""
    names = set()
    for code in _code_of(members):
        selves = {"self", *code.co_varnames[: min(1, code.co_argcount)]}
        for earlier, step in itertools.pairwise(dis.get_instructions(code)):
            adds_in_place = earlier.opname == "SWAP"  # as in `self.NAME += 1`, whose owner was loaded long before
            if step.opname == "STORE_ATTR" and (adds_in_place or _variable_loaded(earlier) in selves):
                names.add(step.argval)
    return names


def _variable_loaded(step: dis.Instruction) -> str | None:
    """The local variable that this step loads. From Python 3.13 on it may load two, and the second is given."""
    if "LOAD_FAST" not in step.opname and step.opname != "LOAD_DEREF":
        return None
    return str(step.argval[-1] if isinstance(step.argval, tuple) else step.argval)
