"""What a checkpoint's manifest says about its run, and the weights-only form of a checkpoint."""

import math
from pathlib import Path

from dqn_games.games.symmetries import FOUND
from dqn_games.runs import checkpoint
from dqn_games.runs.config import Config, flatten, validate
from dqn_games.support.arrays import NestedDict


def config_of(manifest: NestedDict) -> Config:
    values = dict(flatten(manifest["config"]))
    if values["game.name"] in ("custom", "openspiel") and "game.symmetries" not in values:
        # Such a run took its symmetries from random games, if it was of a plain class or learned a Q for each cell.
        is_plain = values["game.name"] == "custom" and "histories" in manifest.get("games", {})
        if is_plain or values["learner.kind"] == "cells" or values.get("network.mirror"):
            values["game.symmetries"] = FOUND
    return validate(values)


def origin_of(state: NestedDict) -> NestedDict:
    """Return the stored origin, which `identity.py` describes, with how it `stopped` if that was not at its end."""
    origin = dict(state.get("origin", {}))
    if "init" not in origin and state["inherited_updates"]:  # this is all that an older run knows of its start
        origin["init"] = {"recipe": f"{state['inherited_updates']} updates", "seed": state["config"]["seed"]}
    if "eval_score" in state:
        origin["stopped"] = "at its best"
    elif state["step"] < state["config"]["steps"]:
        by_the_clock = state["seconds"] >= origin.get("max_time", math.inf)
        origin["stopped"] = f"after {origin['max_time']:g}s" if by_the_clock else f"at step {state['step']}"
    return origin


def weights_only(state: NestedDict) -> NestedDict:
    """What play needs of a full state or manifest."""
    agents = {
        seat: {"q": {"weights": agent["q"]["weights"]}, "progress": agent["progress"]}
        for seat, agent in state["agents"].items()
    }
    return {
        **{key: state[key] for key in ("config", "step", "seconds", "inherited_updates")},
        **{key: state[key] for key in ("inherited_steps", "fingerprint", "origin", "eval_score") if key in state},
        "had_masks": state.get("had_masks") or state.get("games", {}).get("has_masks", False),
        "agents": agents,
    }


def load_weights(folder: Path, manifest: NestedDict) -> NestedDict:
    return dict(checkpoint.load(folder, weights_only(manifest)))


def updates_of(state: NestedDict) -> int:
    """The updates behind these weights, with those of the agent that `--init` started from."""
    return int(state["inherited_updates"] + sum(agent["progress"]["updates"] for agent in state["agents"].values()))


def steps_of(state: NestedDict) -> int:
    """The moves that these weights learned from, with those of every earlier `--init` stage."""
    return int(state["step"] + state.get("inherited_steps", 0))
