"""What a checkpoint's manifest says about its run, and the weights-only form of a checkpoint."""

from pathlib import Path

from dqn_games.arrays import Tree
from dqn_games.runs import checkpoint
from dqn_games.runs.config import Config, flatten, validate


def config_of(manifest: Tree) -> Config:
    return validate(dict(flatten(manifest["config"])))


def weights_only(state: Tree) -> Tree:
    """What play needs of a full state or manifest."""
    agents = {
        seat: {"q": {"weights": agent["q"]["weights"]}, "progress": agent["progress"]}
        for seat, agent in state["agents"].items()
    }
    return {
        **{key: state[key] for key in ("config", "step", "seconds", "inherited_updates")},
        "agents": agents,
    }


def load_weights(folder: Path, manifest: Tree) -> Tree:
    return dict(checkpoint.load(folder, weights_only(manifest)))


def updates_of(state: Tree) -> int:
    """The updates behind these weights, with those of the agent that `--init` started from."""
    return int(state["inherited_updates"] + sum(agent["progress"]["updates"] for agent in state["agents"].values()))
