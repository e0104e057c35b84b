"""The CPU time of each command and Python call, on a small input and a large one: python -m benchmarks.commands [WORD]

With a WORD, only the rows that hold it are timed. Each figure is of one new process and its children, start-up
included. Run it twice after an installation, since the first time also compiles.
"""

import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import BIN, machine

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
PONG = "pretrained --game gym:ALE/Pong-v5"
PLAYERS = ["pretrained:strong", "pretrained:long", "pretrained:pixels", "pretrained:classic", "negamax:2", "random"]

# Later rows read these files.
INPUTS = [
    "dqn-train --game gym:CartPole-v1 --steps 4000 --run pole",
    "dqn-train --game connect4 --preset tabular --steps 100000 --set log.every=64 --set eval.every=0 --run table",
    "dqn-play --game 2048 --agent pretrained:strong --display none --seed 0 --save 2048.txt",
]
COMMANDS = [
    "dqn-train --help",
    "dqn-train --game examples/hex.py:Hex --print-config",
    "dqn-train --game examples/tic_tac_toe.py:TicTacToe --steps 4000",
    "dqn-eval pole",
    "dqn-eval pretrained --games 20",
    "dqn-eval pretrained:strong --game 2048",
    f"dqn-eval {PONG} --games 2",
    "dqn-play --agent pretrained --opponent random --display none",
    "dqn-play --agent pretrained --opponent negamax:4 --display none --record play.gif",
    "dqn-play --agent pole --display none --record pole.gif",
    "dqn-play --game 2048 --agent pretrained:strong --display none --seed 0 --record 2048.gif",
    "dqn-analyze --agent pretrained --moves 4435 --search 600",
    "dqn-analyze --agent pretrained:strong --load 2048.txt",
    "dqn-plot pole -o pole.png",
    "dqn-plot table -o table.png",
    "dqn-export pole --format python -o pole.py",
    "dqn-export pretrained --format python -o four.py",
    f"dqn-export {PONG} --format python -o pong.py",
    "dqn-export pretrained:classic --game 2048 --format python -o tiles.py",
    "dqn-export pretrained --format html -o four.html",
    "dqn-export pretrained:strong --game 2048 --format html -o tiles.html",
    "dqn-export pole --format onnx -o pole.onnx",
    "dqn-export pretrained --format savedmodel -o model",
    "dqn-tournament negamax:2 random",
    f"dqn-tournament {' '.join(PLAYERS)}",
    "dqn-sweep sweep.toml",
]
CALLS = [
    "pass",
    "d.load_agent('pole').act(np.zeros((1, 4)))",
    "d.load_agent('pretrained').act(np.zeros((1, 6, 7), int))",
    "d.load_agent('pretrained').q_values(np.zeros((10_000, 6, 7), int))",
    "d.train(gymnasium.make('CartPole-v1'), settings={'steps': 4000})",
    "d.evaluate('pole', gymnasium.make('CartPole-v1'), games=1000)",
    "d.compare(['pretrained:strong', 'pretrained:long'], opponents='negamax:2')",
    "d.tournament(['negamax:2', 'random'], games=10_000)",
    "d.analyze('pretrained', '4435')",
    "d.plot(['pole'], 'plot.png')",
]
SWEEP = 'game = "connect4"\npreset = "tabular"\nseeds = [0, 1]\n[set]\nsteps = 20_000\n'


def cpu_seconds(words, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, words))} failed:\n{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def words_of(row):
    if row in CALLS:
        return [sys.executable, "-c", f"import dqn_games as d, gymnasium, numpy as np; {row}"]
    name, *arguments = shlex.split(row)
    return [BIN / name, *arguments]


def main(word=""):
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").symlink_to(EXAMPLES)
        Path(folder, "sweep.toml").write_text(SWEEP)
        for row in INPUTS + [row for row in COMMANDS + CALLS if word in row]:
            print(f"| `{row}` | {cpu_seconds(words_of(row), folder):.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
