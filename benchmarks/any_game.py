"""`strong` on games that it was not written for: python -m benchmarks.any_game [ROW]...

Othello and OpenSpiel's games meet OpenSpiel's own MCTS bot. The small games are held against their exact solutions.
"""

import sys

import numpy as np
import pyspiel

import dqn_games
from benchmarks.common import USAGE, machine, trained
from dqn_games.evaluation.intervals import score_interval
from dqn_games.evaluation.rollout import play_games
from dqn_games.runs.games import load_game
from dqn_games.runs.metrics import read_metrics
from tests.solving import solve

OTHELLO = "examples/othello.py:Othello"
PLAIN_HEX = "examples/hex.py:Hex"
VERSUS = {
    "othello": OTHELLO,
    "openspiel-othello": "openspiel:othello",
    "breakthrough": "openspiel:breakthrough(rows=6,columns=6)",
    "mancala": "openspiel:mancala",
    "hex": "openspiel:hex(board_size=9)",
    "plain-hex": PLAIN_HEX,
    "go": "openspiel:go(board_size=7,komi=8.5)",
}
SOLVED = {"boxes": "tests/small_games.py:Boxes", "pig": "examples/pig.py:Pig"}


class Bot:
    """UCT with a constant of 2, one rollout and its solver on."""

    def __init__(self, game, playouts):
        evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
        self.bot = pyspiel.MCTSBot(pyspiel.load_game(game.string), evaluator, 2.0, playouts, 1000, True, 0, False)

    def choose(self, state, rng):
        return np.array([self.bot.step(one) for one in state.extra[:, 0]])


class AtOpenSpielsBoard:
    """An agent of the Othello example, which numbers its actions as OpenSpiel does. The rules must agree."""

    def __init__(self, agent):
        self.agent = agent

    def choose(self, state, rng):
        planes = state.board[:, :-1].reshape(-1, 3, 8, 8)  # empty, the mover's, the other's
        seat = state.to_move[:, None, None]
        boards = (planes[:, 1] * (1 + seat) + planes[:, 2] * (2 - seat)).astype(np.int8)
        ours = self.agent.game.state_of(boards, state.to_move[:, None])
        assert np.array_equal(ours.legal, state.legal)
        return self.agent.act(ours)


class AtOpenSpielsHex:
    """An agent of the Hex example. Each game is played again in the plain class, whose rules must agree."""

    def __init__(self, agent):
        self.agent = agent

    def choose(self, state, rng):
        games, size = [self.agent.game.plain() for _ in range(len(state))], self.agent.game.shape[0]
        for ours, theirs in zip(games, state.extra[:, 0], strict=True):
            for action in theirs.history():
                ours.play(divmod(action, size))
            assert not ours.winner()
        return np.array([row * size + column for row, column in self.agent.act(games)])


def versus(player, game, levels=(100, 1000)):
    for playouts in levels:
        results = play_games(game, [player, Bot(game, playouts)], 200, np.random.default_rng(0), opening_moves=2)
        low, high = score_interval(results.points, results.keys)
        print(f"    {results.points.mean():.3f} ({low:.2f}-{high:.2f}) v MCTS with {playouts} playouts", flush=True)


def best_moves(agent):
    """Over every position that can be reached and in which the choice matters."""
    state, exact = solve(agent.game)
    matters = np.nanmax(exact, axis=1) - np.nanmin(exact, axis=1) > 1e-6
    lost = (np.nanmax(exact, axis=1) - exact[np.arange(len(state)), agent.act(state)])[matters]
    print(f"    {(lost < 1e-6).mean():.2%} best moves in {len(lost):,} positions; mean loss {lost.mean():.5f}")


def main(names):
    print(machine())
    for name in names or [*VERSUS, *SOLVED]:
        game = {**VERSUS, **SOLVED}[name]
        symmetries = "--set game.symmetries=all" if name == "go" else ""
        run = trained(f"strong-{name}", f"--game '{game}' --preset strong {symmetries}")
        last, agent = read_metrics(run)[-1], dqn_games.load_agent(run, game)
        print(f"{name}: {last['step']:,.0f} moves in {last['seconds']:.0f} s; {(run / USAGE).read_text()}")
        if name in SOLVED:
            best_moves(agent)
        elif game == OTHELLO:
            versus(AtOpenSpielsBoard(agent), load_game("openspiel:othello"))
        elif game == PLAIN_HEX:
            versus(AtOpenSpielsHex(agent), load_game("openspiel:hex(board_size=7)"))
        else:
            versus(agent, agent.game)


if __name__ == "__main__":
    main(sys.argv[1:])
