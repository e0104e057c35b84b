"""The web page's size and how soon it answers, in headless Chromium: python -m benchmarks.page [AGENT]

A time runs from the click on a column until the agent's disc is on the board. The visitor plays the network's
best move, so that games are long. CPU time is that of all Chromium's processes, which also draw without a GPU.
"""

import sys
import tempfile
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


def main(agent="pretrained"):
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


if __name__ == "__main__":
    print(machine())
    main(*sys.argv[1:])
