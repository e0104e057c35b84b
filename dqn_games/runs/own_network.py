"""`--network`: puts a user's function in the place of a config's network."""

import importlib
from collections.abc import Callable
from typing import Any, TypeAlias

from dqn_games.networks.keras import KerasSettings
from dqn_games.networks.neural import NeuralKind
from dqn_games.own import user_code
from dqn_games.runs.config import Config
from dqn_games.support.errors import InputError

NetworkLike: TypeAlias = str | Callable[..., Any]


def with_network(config: Config, network: NetworkLike | None, resumed: bool = False) -> Config:
    """A new run keeps its preset's encoder and output. A stored one (`resumed`) takes only the function it had."""
    old = config.network
    if network is None:
        if isinstance(old, KerasSettings):
            old.named()
        return config
    if resumed and not isinstance(old, KerasSettings):
        raise InputError("that run was not trained with a network of your own")
    if not isinstance(old, NeuralKind):
        raise InputError(
            f"preset {config.preset} learns tables, not a network; for a network of your own, try preset dqn"
        )
    if old.needs_replay_learner:
        raise InputError("a network of your own cannot have network.atoms or network.noise; start from preset dqn")
    name, function = _loaded(network)
    if resumed and isinstance(old, KerasSettings) and name != old.function:
        raise InputError(f"that run's network is made by the function {old.function}, not {name}")
    kept = old.model_dump(include=set(NeuralKind.model_fields) - {"kind"})
    settings = KerasSettings(kind="keras", function=name, **kept).using(function, stored=resumed)
    return config.model_copy(update={"network": settings})


def _loaded(network: NetworkLike) -> tuple[str, Callable[..., Any]]:
    if not isinstance(network, str):
        name, function = str(getattr(network, "__name__", type(network).__name__)), network
    elif halves := user_code.split_name(network):
        importlib.import_module(
            "dqn_games.networks.backends.tensorflow"
        )  # with our settings, before the file imports it
        name, function = halves[1], user_code.member(*halves, "network function")
    else:
        raise InputError(f"a network is named as FILE.py:function, not '{network[:200]}'")
    # A model is callable too.
    if not callable(function) or hasattr(type(function), "stateless_call"):
        raise InputError(f"a network is a function(input_shape, actions) that returns a Keras model, and {name} is not")
    return name, function
