"""The two promises. `surface.json` and `tests/stored/` may gain entries, and must never lose or change one."""

import inspect
import json
import shutil
import subprocess
import sys
from dataclasses import fields
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.runs import checkpoint, config
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.own_code import load_own_code
from dqn_games.runs.settings import kinds_of
from dqn_games.support.arrays import random_choice
from dqn_games.training.run import resumed_run
from tests.support import ROOT, bits

PUBLIC = dqn_games.__all__
STORED = ROOT / "tests" / "stored"
COMMANDS = {entry.name: entry.load() for entry in distribution("dqn-games").entry_points}


def parameters(function):
    return [
        f"{p.name}={p.default!r}" if p.default is not p.empty else p.name
        for p in inspect.signature(function).parameters.values()
    ]


def surface(card):
    agent = dqn_games.load_agent("pretrained")
    versus, alone = card("random"), card("corner")
    standings, analysis = dqn_games.tournament(["random", "negamax:1"], games=2), dqn_games.analyze(agent, "44")
    return {
        "dqn_games": PUBLIC,
        **{name: parameters(f) for name, f in inspect.getmembers(dqn_games, inspect.isfunction) if name in PUBLIC},
        **{name: parameters(getattr(agent, name)) for name in ("q_values", "act")},
        **{
            f"Game.{name}": parameters(getattr(dqn_games.Game, name))
            for name in sorted(dqn_games.Game.__abstractmethods__)
        },
        "State": [field.name for field in fields(dqn_games.State)],
        **{
            name: [
                f"{flag} {' '.join(getattr(p.type, 'choices', ()))}".strip() for p in command.params for flag in p.opts
            ]
            for name, command in COMMANDS.items()
        },
        "card": list(versus),
        "card.matches": list(versus["matches"][0]),
        "card of 2048": list(alone),
        "tournament.json": [*standings, *(f"{key}.{k}" for key in ("ranking", "matches") for k in standings[key][0])],
        "analyze.json": [*analysis, *(f"moves.{key}" for key in analysis["moves"][0])],
        "presets": [f"{game} {preset}" for game in kinds_of("game") for preset in config.preset_names(game)],
    }


def as_stored(run):
    """Return what `bits` does, but as it is in the file, before any migration."""
    state = json.loads((RunFolder(run).checkpoints()[0] / checkpoint.MANIFEST).read_text())["state"]
    return {key: value for key, value in state.items() if key not in ("seconds", "config", "origin")}


def holds(now, before):
    """A later release may store more.

    The moves that wait for their λ-returns are stored in another form now. test_stored_87f5707.py shows that they
    are kept.
    """
    if isinstance(before, dict):
        converted = {"games", "recent", "moves"} if "waiting" in now else set()
        return all(key in now and holds(now[key], before[key]) for key in before.keys() - converted)
    return now == before


def test_the_public_surface_is_as_listed(cli):
    now = surface(lambda agent: json.loads(cli("dqn-eval", agent, "--games", 2, "--json").out))
    assert now == json.loads(Path(__file__).with_name("surface.json").read_text())


@pytest.mark.parametrize(
    "folder", sorted(STORED.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stored_run_opens_whole_and_resumes(cli, folder):
    run = Path(shutil.copytree(folder, "run"))
    known = json.loads((run / "answers.json").read_text())
    assert dqn_games.load_agent(run).q_values(known["boards"]) == pytest.approx(np.array(known["q"]), abs=1e-4)
    assert cli("dqn-train", "--config", run / "config.toml", "--print-config").code == 0

    before = as_stored(run)
    with resumed_run(run, None, {}) as opened:
        RunFolder(run).save(opened.get_state(), keep=2)
    assert holds(bits(run), before), "opening and saving lost or changed something"
    assert cli("dqn-train", "--resume", run, "--steps", 2 * before["step"]).code == 0
    assert bits(run)["agents"]["0"]["progress"]["updates"] > before["agents"]["0"]["progress"]["updates"]


NAMED_AGAIN = {"own-game": {"game": f"{ROOT}/examples/pig.py:Pig"}, "own-network": {"network": "run/net.py:small"}}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(path.name, marks=[pytest.mark.slow] * (path.name in ("openspiel", "deep-2048")))
        for path in sorted((STORED / "db4e074").iterdir())
    ],
)
def test_a_run_of_what_release_db4e074_added_opens_whole_and_resumes(name):
    """Its answers are that release's Q-values for three games, after some seeded random moves."""
    run, named = Path(shutil.copytree(STORED / "db4e074" / name, "run")), NAMED_AGAIN.get(name, {})
    known = json.loads((run / "answers.json").read_text())
    agent, rng = dqn_games.load_agent(run, **named), np.random.default_rng(0)
    state = agent.game.start(3, rng)
    for _ in range(known["moves"]):
        state = agent.game.step(state, random_choice(state.legal, rng), rng)
    assert agent.values(state) == pytest.approx(np.array(known["q"]), abs=1e-4)

    before = as_stored(run)
    with resumed_run(run, agent.game, {}, load_own_code(named.get("network"))) as opened:
        RunFolder(run).save(opened.get_state(), keep=2)
    assert holds(bits(run), before), "opening and saving lost or changed something"
    dqn_games.train(resume=run, settings={"steps": 400}, **named)
    assert bits(run)["agents"]["0"]["progress"]["updates"] > before["agents"]["0"]["progress"]["updates"]


def test_init_takes_a_run_whose_preset_has_another_network_now():
    older, cart = STORED / "db4e074" / "gym-dqn", [[0.1, 0.2, 0.0, -0.3]]
    agent = dqn_games.train("gym:CartPole-v1", init=older, settings={"steps": 64, "eval.every": 0})
    assert agent.q_values(cart) == pytest.approx(dqn_games.load_agent(older).q_values(cart))


def test_every_learner_is_stored_in_the_current_format_and_every_network_in_some():
    configs = [config.for_game(None, path, {}) for path in STORED.glob(f"format-{checkpoint.FORMAT}/*/config.toml")]
    assert {c.learner.kind for c in configs} == set(kinds_of("learner"))
    configs = [config.for_game(None, path, {}) for path in STORED.glob("*/*/config.toml")]
    assert {c.network.kind for c in configs} == set(kinds_of("network"))


def test_importing_the_rules_and_asking_for_help_load_neither_tensorflow_nor_pygame():
    code = (
        "import sys, dqn_games.cli.train, dqn_games.cli.play, dqn_games.cli.evaluate, dqn_games.cli.plot,"
        " dqn_games.cli.export, dqn_games.cli.sweep; assert 'numba' not in sys.modules;"
        "import dqn_games.runs.games; print({'tensorflow', 'pygame'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
