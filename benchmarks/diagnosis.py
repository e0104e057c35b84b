"""Does the diagnosis name what is wrong, and keep silent when nothing is? python -m benchmarks.diagnosis [tuning]

It trains twenty runs that are broken in different ways, and twenty sound ones. A broken run counts if its card has the
expected finding, or names the setting at fault. A sound run counts if nothing is said while it trains, at its end or
on its card. With `tuning`, it trains six other runs, on which the thresholds were set.
"""

import contextlib
import io
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

import dqn_games
from benchmarks.common import RUNS, machine
from dqn_games.runs.config import for_game, parse_assignment
from dqn_games.runs.games import load_game
from dqn_games.runs.metrics import read_metrics

FAULTS = Path(__file__).with_name("faults.py")
TIC_TAC_TOE = f"{FAULTS.parent.parent / 'examples' / 'tic_tac_toe.py'}:TicTacToe"
POLE = "gym:CartPole-v1"
BOOTSTRAP = "learner.bootstrap_terminal=true learner.both_seats=false"
PLAIN = "network.layer_norm=false network.dueling=false"


class Case(NamedTuple):
    name: str
    game: str
    steps: int
    settings: str = ""  # as `--set` takes them
    cause: str = ""  # a finding, or the setting at fault; with `|` between them if either is right
    preset: str = "dqn"
    learner: str | None = None


def own(name):
    return f"gym:{FAULTS}:{name}"


DEAD = "dead_network|dead_units"
BROKEN = [
    Case("a rate of 0.3", "connect4", 30_000, "learner.learning_rate=0.3", DEAD),
    Case("a rate of 0.5", own("Maze"), 24_000, f"learner.learning_rate=0.5 {PLAIN}", DEAD),
    Case("a rate of 1 for positions", TIC_TAC_TOE, 30_000, "learner.learning_rate=1.0", DEAD, "strong"),
    Case("a rate of 1e-9", "gym:Acrobot-v1", 24_000, "learner.learning_rate=1e-9", "learner.learning_rate"),
    Case("a reward that is never paid", own("UnpaidMaze"), 24_000, "", "no_reward"),
    Case("a reward that is never found", own("Lock"), 24_000, "", "no_reward"),
    Case("a time limit before the goal", own("short_car"), 24_000, "", "no_reward"),
    Case("a blank observation", own("blind_guess"), 12_000, "", "no_better_than_random"),
    Case("actions that do nothing", own("deaf_pole"), 24_000, "", "no_better_than_random"),
    Case("a target that never ends", POLE, 48_000, "learner.target_every=2", "q_too_large", learner="Endless"),
    Case("the reward's sign wrong", own("Guess"), 12_000, "", "no_better_than_random", learner="Pessimist"),
    Case("rewards that turn late", own("Maze"), 40_000, "", "worse_than_best", learner="Forgetful"),
    Case("finished games bootstrap", own("Maze"), 32_000, BOOTSTRAP, "q_too_large"),
    Case("γ = 0.3 on a corridor", own("Corridor"), 16_000, "learner.gamma=0.3", "short_horizon"),
    Case("γ = 0.5 on a swing", "gym:Acrobot-v1", 32_000, "learner.gamma=0.5", "short_horizon"),
    Case("γ = 0.1 for two players", "connect4", 30_000, "learner.gamma=0.1", "short_horizon"),
    Case("a rate that never falls", "gym:FrozenLake-v1", 16_000, "learner.schedule_steps=1e6", "short_schedule"),
    Case("an ε that never falls", POLE, 24_000, "learner.epsilon_updates=1e6", "short_schedule"),
    Case("a rate that falls at once", POLE, 24_000, "learner.schedule_steps=3000", "short_schedule"),
    Case("a warm-up without an end", "gym:Taxi-v4", 16_000, "learner.learning_starts=1e6", "untrained"),
]
SOUND = [
    Case("CartPole", POLE, 64_000),
    Case("CartPole, rewards times 1,000", own("rich_pole"), 64_000),
    Case("Acrobot", "gym:Acrobot-v1", 64_000),
    Case("FrozenLake", "gym:FrozenLake-v1", 64_000),
    Case("Blackjack", "gym:Blackjack-v1", 40_000),
    Case("Taxi", "gym:Taxi-v4", 96_000),
    Case("a maze", own("Maze"), 32_000),
    Case("a maze, γ = 0.9", own("Maze"), 32_000, "learner.gamma=0.9"),
    Case("a maze, rainbow", own("Maze"), 24_000, preset="rainbow"),
    Case("a corridor", own("Corridor"), 24_000),
    Case("a guess", own("Guess"), 12_000),
    Case("a guess, γ = 0", own("Guess"), 12_000, "learner.gamma=0.0"),
    Case("Connect Four, dqn", "connect4", 100_000),
    Case("Connect Four, strong", "connect4", 50_000, preset="strong"),
    Case("Connect Four, tabular", "connect4", 1_000_000, preset="tabular"),
    Case("2048, strong", "2048", 1_000_000, preset="strong"),
    Case("2048, tabular", "2048", 1_000_000, preset="tabular"),
    Case("2048, deep", "2048", 100_000, preset="deep"),
    Case("tic-tac-toe, dqn", TIC_TAC_TOE, 100_000),
    Case("tic-tac-toe, strong", TIC_TAC_TOE, 60_000, preset="strong"),
]
TUNING = [
    Case("a rate of 0.3", POLE, 24_000, "learner.learning_rate=0.3", DEAD),
    Case("a rate of 3", POLE, 24_000, "learner.learning_rate=3.0", DEAD),
    Case("a rate of 0.3, plain", POLE, 24_000, f"learner.learning_rate=0.3 {PLAIN}", DEAD),
    Case("a rate of 0.1", "connect4", 30_000, "learner.learning_rate=0.1", DEAD),
    Case("a rate of 0.3 for 2048", "2048", 40_000, "learner.learning_rate=0.3", DEAD, "deep"),
    Case("γ = 0.5", POLE, 32_000, "learner.gamma=0.5", "short_horizon"),
]


def settings_of(case, seed):
    """Fit the preset's warm-up and evaluations to the run's length, and then make the case's own changes."""
    preset = for_game(load_game(case.game), None, {"preset": case.preset})
    settings = {"seed": seed, "threads": 1, "steps": case.steps}
    settings |= {"eval.every": case.steps // 4, "log.every": case.steps // 40}
    if preset.learner.warm_up:
        settings["learner.learning_starts"] = min(preset.learner.warm_up, case.steps // 6)
    return settings | dict(map(parse_assignment, case.settings.split()))


def passes(case, seed):
    """Train the case, print a line about it, and return whether the diagnosis was right."""
    folder, said, started = RUNS / "diagnosis" / str(seed), io.StringIO(), time.process_time()
    shutil.rmtree(folder, ignore_errors=True)
    learner = case.learner and f"{FAULTS}:{case.learner}"
    with contextlib.redirect_stderr(said):
        agent = dqn_games.train(case.game, case.preset, folder, settings_of(case, seed), learner=learner)
        card = dqn_games.evaluate(agent, opponents="random", games=20)
    findings = [found["finding"] for found in card["diagnosis"]]
    notices = [line for line in said.getvalue().splitlines() if line.startswith("Diagnosis")]
    if case.cause:
        named = [*findings, *" ".join(found["text"] for found in card["diagnosis"]).split()]
        right = bool(notices or "untrained" in findings) and any(cause in named for cause in case.cause.split("|"))
    else:
        right = not findings and not notices

    score = card["mean"] if "mean" in card else card["matches"][0]["score"]
    last = read_metrics(folder)[-1]
    signs = [f"{name} {last[name]:.2g}" for name in ("random_score", "q_spread", "dead_units") if name in last]
    print(
        f"{'right' if right else 'WRONG'}  {case.name:<32}{', '.join(findings) or '-':<50}",
        f"score {score:.3g}, {', '.join(signs)}; {time.process_time() - started:.0f} CPU s",
        *([] if right else [f"\n    {line}" for line in notices]),
        flush=True,
    )
    return right


def main(*words):
    print(machine())
    if "tuning" in words:
        right = [passes(case, seed) for seed, case in enumerate(TUNING, 100)]
        print(f"Right in {sum(right)} of {len(right)}.")
        return
    named, silent = [], []
    for seed, (broken, sound) in enumerate(zip(BROKEN, SOUND, strict=True)):
        named.append(passes(broken, seed))
        silent.append(passes(sound, len(BROKEN) + seed))
    print(f"The cause was named in {sum(named)} of {len(named)} broken runs.")
    print(f"Nothing was said about {sum(silent)} of {len(silent)} sound runs.")


if __name__ == "__main__":
    main(*sys.argv[1:])
