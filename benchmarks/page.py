"""The web pages' sizes and speeds, in headless Chromium: python -m benchmarks.page connect4|2048 [AGENT]

At Connect Four a time runs from the click on a column until the agent's disc is on the board, which the page holds
back for half a second. The visitor plays the network's best move, so that games are long. CPU time and memory are
those of all Chromium's processes, which also draw without a GPU.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import command, machine
from tests.export.browser import open_tab

GAME = """return (async () => {
    const replies = [], asking = ask;
    let spent = 0;
    ask = (...question) => asking(...question).then((answer) => ((spent = answer.spent ?? spent), answer));
    while (!game.position.over) {
        const {best} = await ask(game.position), start = performance.now();
        view.columns[best].click();
        if (game.position.over) break;
        while (!game.position.over && !yourTurn(game.position)) await new Promise((done) => setTimeout(done, 1));
        replies.push([(performance.now() - start) / 1000, spent]);
    }
    return replies;
})()"""


def cpu_seconds():
    return sum(sum(process.cpu_times()[:2]) for process in psutil.Process().children(recursive=True))


def connect4(agent="pretrained"):
    with tempfile.TemporaryDirectory() as scratch, open_tab() as tab:
        command("dqn-export", agent, "--format", "html", "-o", path := Path(scratch, "agent.html"))
        print(f"{path.stat().st_size / 1e6:.2f} MB; Chromium {tab.driver.capabilities['browserVersion']}")
        for level in ("hard", "max"):
            replies, cpu = [], 0
            for seat in (1, 2):
                tab.open(path, f"seat={seat}&level={level}")
                before = cpu_seconds()
                replies += tab.run(GAME)
                cpu += cpu_seconds() - before
            seconds, spent = np.transpose(replies)
            print(
                f"{level}: {seconds.mean():.3f} s a move, at most {seconds.max():.3f}, of {len(seconds)}; "
                f"{cpu / len(seconds):.3f} CPU s a move; median positions searched {np.median(spent):.0f}"
            )


def megabytes():
    """The memory that Chromium's processes do not share."""
    return sum(process.memory_full_info().uss for process in psutil.Process().children(recursive=True)) / 1e6


def twenty48(agent="pretrained:strong"):
    with tempfile.TemporaryDirectory() as scratch, open_tab() as tab:
        command("dqn-export", agent, "--game", "2048", "--format", "html", "-o", path := Path(scratch, "agent.html"))
        print(f"{path.stat().st_size / 1e6:.2f} MB; Chromium {tab.driver.capabilities['browserVersion']}")
        blank, cpu, start = megabytes(), cpu_seconds(), time.perf_counter()
        tab.open(path)
        print(f"first bars after {time.perf_counter() - start:.2f} s, or {cpu_seconds() - cpu:.2f} CPU s")
        print(f"{megabytes() - blank:.0f} MB more than a blank tab")
        cpu = cpu_seconds()
        tab.run("settings.speed.value = SPEEDS.length - 1; switchMode('watch')")
        tab.until("isOver(game.moment)")
        moves = tab.run("let count = 0; for (let m = game.moment; m.earlier; m = m.earlier) count++; return count")
        print(f"a game at full speed: {moves:,} moves, {moves / (cpu_seconds() - cpu):,.0f} a CPU second")
        print(f"{megabytes() - blank:.0f} MB more than a blank tab")


if __name__ == "__main__":
    print(machine())
    {"connect4": connect4, "2048": twenty48}[sys.argv[1]](*sys.argv[2:])
