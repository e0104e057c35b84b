"""Unchanged pygame scripts."""

import json
import runpy
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import psutil
import pygame
import pytest
from PIL import Image

import dqn_games
from dqn_games.environments.scripts import game as script_game
from dqn_games.environments.scripts.env import Processes
from dqn_games.games.record import Record
from dqn_games.play.views import view_of
from dqn_games.runs import build
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from dqn_games.training.sweep_file import read_sweep
from tests.environments.test_frames import TINY
from tests.support import ROOT, bits, stopped_at

SLOW = pytest.mark.slow

# The right arrow moves a square, and a game ends after 40 frames.
SCRIPT = """import os, random, sys, time
import pygame
pygame.init()
screen = pygame.display.set_mode((160, 120))
clock = pygame.time.Clock()
score = frames = x = 0
{before}
while frames < 40:
    events = pygame.event.get()
    x += {moves}
    frames += 1
    {each}
    screen.fill("navy")
    screen.fill("yellow", (3 * x, 50, 20, 20))
    pygame.display.flip()
    {wait}
{after}
"""
WAITS_FOR = """
pygame.display.flip()
while not any(event.type == pygame.KEYDOWN and event.key == pygame.{} for event in pygame.event.get()):
    pass
"""


@pytest.fixture(scope="module")
def kept_processes():
    processes = Processes()
    processes.let_go = lambda: None
    yield processes
    Processes.let_go(processes)


@pytest.fixture(autouse=True)
def _all_scripts_share_their_processes(kept_processes, monkeypatch):
    monkeypatch.setattr(script_game, "Processes", lambda: kept_processes)


def written(before="", each="", wait="clock.tick(60)", after="", moves="pygame.key.get_pressed()[pygame.K_RIGHT]"):
    each = textwrap.indent(each, "    ").strip()
    Path("game.py").write_text(SCRIPT.format(before=before, each=each, wait=wait, after=after, moves=moves))
    return "pygame:game.py"


def opened(name, hold=0, **flags):
    game = load_game(name)
    settings = {f"game.{key}": value for key, value in ({"keys": "right", "score": "score"} | flags).items()}
    return build.make_game(for_game(game, None, {**settings, "game.hold": hold}), game)


def rewards(game, actions=(0,) * 100, seed=0):
    record = Record.new(game, seed)
    for action in actions:
        if not record.over:
            record.play(game, action)
    return [state.rewards[0, 0] for state in record.states[1:]]


@pytest.mark.parametrize(
    ("wait", "hold", "frames", "milliseconds"),
    [
        ("clock.tick(60)", 0, 4, 67),
        pytest.param("clock.tick(30)", 0, 2, 67, marks=SLOW),
        ("clock.tick(30)", 3, 3, 100),
        pytest.param("pygame.time.delay(200)", 0, 1, 200, marks=SLOW),
        pytest.param("time.sleep(0.02)", 0, 3, 60, marks=SLOW),
        ("pass", 0, 4, 67),
        ("pygame.display.update(); pygame.display.update(); clock.tick(60)", 0, 4, 67),
        pytest.param("until = time.time() + 0.1\n    while time.time() < until: pass", 0, 1, 100, marks=SLOW),
    ],
)
def test_a_move_lasts_about_a_fifteenth_of_a_second_on_every_clock(wait, hold, frames, milliseconds):
    name = written(each="ticks, seconds = pygame.time.get_ticks(), time.perf_counter()", wait=wait)
    assert rewards(opened(name, hold, score="frames"))[2] == frames
    assert rewards(opened(name, hold, score="ticks"))[2] == pytest.approx(milliseconds, rel=0.04)
    game = opened(name, hold, score="1000 * seconds")
    assert rewards(game)[2] == pytest.approx(milliseconds, rel=0.04)
    assert view_of(game).moves_a_second == pytest.approx(1000 / milliseconds, rel=0.04)


def test_timers_and_posted_events_arrive():
    before = "pygame.time.set_timer(pygame.USEREVENT, 100); pygame.time.set_timer(pygame.USEREVENT + 1, 50, 2)"
    each = "score += sum(100 ** (event.type - pygame.USEREVENT) for event in events if event.type >= pygame.USEREVENT)"
    each += "\nif frames == 5: pygame.event.post(pygame.event.Event(pygame.USEREVENT + 2))"
    assert sum(rewards(opened(written(before, each)))) == 1_02_06


def test_keys_arrive_as_events_and_as_held_keys():
    each = "score += sum({pygame.KEYDOWN: 100, pygame.KEYUP: 1000}[event.type] for event in events)"
    game = opened(written(each=each), keys="Right, right+SPACE", score="score + x")
    assert rewards(game, [1, 1, 2, 0, 0]) == [104, 4, 104, 2000, 0]


def test_each_move_is_a_new_press_in_a_script_that_only_counts_presses():
    game = opened(written(moves="sum(event.type == pygame.KEYDOWN for event in events)"), score="x")
    assert rewards(game, [1, 1, 0, 1]) == [1, 1, 0, 1] and view_of(game).takes_taps


def test_an_episode_ends_with_its_expression_or_its_score_or_its_script():
    name = written(each="score += 1\nif frames == 21: late = True", after="score += 100; sys.exit()")
    assert sum(rewards(opened(name, over="frames == 10"))) == 9
    assert sum(rewards(opened(name, over="late"))) == 20
    assert sum(rewards(opened(name))) == 139
    assert sum(rewards(opened(written(each="score = frames\nif frames == 7: del score")))) == 5
    assert sum(rewards(opened(written(each="score += 1\nif frames == 7: pygame.quit()")))) == 6


@pytest.mark.parametrize(
    "menus", [["K_p"], pytest.param(["K_RETURN"], marks=SLOW), pytest.param(["K_SPACE", "K_RETURN"], marks=SLOW)]
)
@pytest.mark.parametrize("score", ["score", "later"])
def test_menus_are_got_past_whether_or_not_the_score_can_be_read_there(menus, score):
    name = written("".join(map(WAITS_FOR.format, menus)), "later = score = x\nframes -= not x")
    assert rewards(opened(name, score=score), [1, 0, 1]) == [4, 0, 4]


def test_an_agent_cannot_stay_in_a_menu_that_its_own_key_leaves():
    assert rewards(opened(written(WAITS_FOR.format("K_RIGHT")), score="frames"))[:3] == [4, 4, 4]


def test_a_script_among_the_installed_packages_has_its_locals_read():
    Path("site-packages").mkdir()
    lines = Path(written(each="score += 1").removeprefix("pygame:")).read_text()
    main = f"import asyncio\nasync def main():\n{textwrap.indent(lines, '    ')}\nasyncio.run(main())"
    Path("site-packages/game.py").write_text(main.replace("clock.tick(60)", "await asyncio.sleep(1 / 30)"))
    assert rewards(opened("pygame:site-packages/game.py"))[:3] == [2, 2, 2]


def test_an_episode_begins_afresh_and_leaves_the_files_as_they_were():
    Path("helper.py").write_text("games = []\n")
    Path("best.txt").write_text("7")
    before = """import helper, pathlib, shelve, sqlite3
helper.games.append(1)
best = int(open("best.txt").read())
with open("best.tmp", "w") as file: file.write(str(best + 1))
os.replace("best.tmp", "best.txt")
os.makedirs("saves/old"); pathlib.Path("saves/old/log").write_text("x")
with shelve.open("shelf") as shelf: shelf["runs"] = runs = shelf.get("runs", 0) + 1
sqlite3.connect("scores.db").execute("create table scores (score)")
pygame.image.save(screen, "shot.png"); pygame.image.load("shot.png")
assert __name__ == "__main__" and "tensorflow" not in sys.modules and not os.path.exists("best.tmp")"""
    name = written(before, after="score = 100 * int(open('best.txt').read()) + 10 * len(helper.games) + runs")
    game = opened(name)
    assert [sum(rewards(game, seed=seed)) for seed in range(3)] == [811] * 3
    assert Path("best.txt").read_text() == "7"
    assert {path.name for path in Path().iterdir()} == {"best.txt", "game.py", "helper.py"}


@pytest.mark.parametrize("chance", ["", "random.seed()", "random.seed(time.time())", "random = random.Random()"])
def test_a_seed_repeats_an_episode(chance):
    game = opened(written(chance, "score += random.random()"))
    assert rewards(game, seed=1) == rewards(game, seed=1) != rewards(game, seed=2)


@pytest.mark.parametrize(
    ("parts", "flags", "cause"),
    [
        ({}, {"score": "scor"}, "score `scor` cannot be read in any frame: name 'scor' is not defined"),
        ({"before": "score = 'none'"}, {}, "it is a str, and not a number"),
        ({}, {"over": "daed"}, "ending `daed` cannot be read in any frame"),
        ({}, {"over": "clock.stopped"}, "no attribute 'stopped'"),
        ({}, {"over": "frames > 0"}, "is always true"),
        ({}, {"score": "__import__('os')"}, "without calls"),
        ({}, {"over": "frames = 3"}, "not a Python expression"),
        ({}, {"keys": "rigth"}, "unknown key 'rigth'; did you mean 'right'"),
        ({}, {"keys": "left right"}, "put commas"),
        ({}, {"keys": "left,right"}, "the key left changes nothing; it reads right"),
        ({"after": "over = True\npygame.display.flip()"}, {"score": "scor", "over": "over"}, "'scor' is not defined"),
        ({}, {"keys": "left"}, "none of the keys changes anything; it reads right"),
        ({"each": "1 / (frames - 9)"}, {}, r"game\.py, line 12: ZeroDivisionError"),
        ({"before": "input('Name?')"}, {}, "line 7: .*typed text"),
        ({"before": "sys.exit()"}, {}, "never draws"),
        ({"before": "while True: pygame.event.get()"}, {}, "never draws"),
        pytest.param(
            {"before": "pygame.display.flip()\nwhile pygame.event.wait().type != pygame.MOUSEBUTTONUP: pass"},
            {},
            "mouse",
            marks=SLOW,
        ),
    ],
)
def test_bad_input_gets_one_line(parts, flags, cause):
    with pytest.raises(InputError, match=cause):
        opened(written(**parts), **flags)


@pytest.mark.slow
def test_a_script_that_hangs_is_named_with_its_line():
    with pytest.raises(InputError, match=r"game\.py, line 12: it hangs"):
        opened(written(each="while frames == 9: pass"))


@pytest.mark.parametrize("name", ["game.py", "game.py:Game", "gym:game.py:Game", "gym:game.py"])
def test_a_script_without_its_prefix_gets_the_right_spelling(cli, name):
    written()
    cli("dqn-train", "--game", name).refused("--game pygame:game.py")


@pytest.mark.parametrize("failure", ["1 / 0", "os.kill(os.getpid(), 9)"])
def test_a_rare_crash_costs_one_episode(failure, capsys):
    game = opened(written(each=f"score += 1\nif x == 39: {failure}"), hold=1)
    assert [sum(rewards(game, [action] * 100)) for action in (1, 0, 1)] == [38, 39, 38]
    assert capsys.readouterr().err.count("ends only that episode") == 1


@pytest.mark.parametrize("script", ["glider", pytest.param("hurdles", marks=SLOW)])
def test_the_suggested_command_is_that_in_an_examples_header(cli, script, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    result = cli("dqn-train", "--game", f"pygame:{script}.py", "--print-config")
    result.refused("needs --keys and --score")
    assert Path(f"{script}.py").read_text().splitlines()[1].removeprefix("# ") + "\n" in result.err


@pytest.mark.slow
def test_a_script_trains_resumes_is_measured_recorded_and_exported(cli):
    name = written("x = random.randrange(9)")
    settings = TINY | {"parallel_games": 2, "steps": 80, "game.keys": "right", "game.score": "x"}
    agent = dqn_games.train(name, run="whole", settings=settings)
    with stopped_at(50):
        dqn_games.train(name, run="parts", settings=settings)
    cli("dqn-train", "--resume", "parts").refused("--game pygame:game.py")
    cli("dqn-train", "--resume", "parts", "--game", name, "--score", "frames").refused("game.score is x")
    assert cli("dqn-train", "--resume", "parts", "--game", name).code == 0
    assert bits("parts") == bits("whole")

    result = cli("dqn-eval", "whole", "--game", name, "--score", "frames", "--games", 2, "--json")
    assert json.loads(result.out)["mean"] == 39 and "another game" in result.err
    cli("dqn-eval", "whole", "--game", name, "--keys", "left").refused("--keys `right`")

    flags = ["--game", name, "--agent", "whole", "--display", "none"]
    assert cli("dqn-play", *flags, "--record", "game.gif", "--save", "game.txt").code == 0
    assert Image.open("game.gif").n_frames > 1 and cli("dqn-play", *flags, "--load", "game.txt").code == 0

    screen = pygame.Surface((160, 120))
    screen.fill("navy")
    screen.fill("yellow", (0, 50, 20, 20))
    starts = (agent.game.start(1, np.random.default_rng(seed)) for seed in range(99))
    frame = pygame.surfarray.array3d(screen).swapaxes(0, 1)
    state = next(state for state in starts if np.array_equal(agent.game.frame_of(state), frame))
    assert cli("dqn-export", "whole", "--game", name, "--format", "python", "-o", "agent.py").code == 0
    assert runpy.run_path("agent.py")["q_values"]([[frame]]) == pytest.approx(agent.values(state), abs=1e-5)


def test_a_sweep_finds_its_script_beside_its_file():
    written()
    Path("folder").mkdir()
    shutil.move("game.py", "folder")
    sweep = 'game = "pygame:game.py"\n[set]\ngame.keys = "right"\ngame.score = "x"\n[grid]\ngame.hold = [1, 2]'
    Path("folder/sweep.toml").write_text(sweep)
    _, trials = read_sweep(Path("folder/sweep.toml"))
    assert [trial.request(Path("scratch")).config().game.hold for trial in trials] == [1, 2]


@pytest.mark.slow
def test_no_process_outlives_a_trainer_that_is_killed():
    """One script waits for its next move, and the other hangs."""
    name = written(each="while x == 39: pass") + "(keys='right', score='x')"
    program = f"""import numpy as np
from dqn_games.runs.games import load_game
game = load_game({name!r})
state = game.start(2, np.random.default_rng(0))
for move in range(10):
    if move == 9: print(flush=True)
    state = game.step(state, np.arange(2), None)"""
    trainer = psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE)
    with trainer:
        trainer.stdout.readline()
        children = trainer.children(recursive=True)
        assert len(children) >= 2
        trainer.kill()
    _, alive = psutil.wait_procs(children, timeout=3)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_an_environment_without_its_prefix_gets_the_right_spelling(cli):
    Path("room.py").write_text("import gymnasium\nclass Room(gymnasium.Env): pass")
    cli("dqn-train", "--game", "room.py:Room").refused("--game gym:room.py:Room")
