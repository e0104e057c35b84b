"""Small games against exact answers: python -m benchmarks.exact"""

import functools

import numpy as np

import dqn_games
from benchmarks.common import machine, trained
from dqn_games.games.moves import children
from dqn_games.runs.metrics import read_metrics

TIC_TAC_TOE = "examples/tic_tac_toe.py:TicTacToe"
RNG = np.random.default_rng(0)


def expected_score(game, choose):
    """The exact mean score at 2048 of `choose(state, values)`, where `values` are the moves' true values."""

    def after_spawn(afterstate, then):
        _, boards, chances = game.spawns(afterstate[None])
        return sum(chance * then(board) for board, chance in zip(boards, chances, strict=True))

    @functools.cache
    def value(key):
        state = game.state_of(np.frombuffer(key, np.int8).reshape(1, *game.shape).copy())
        if state.done[0]:
            return 0.0
        moves = zip(*(array[0] for array in game.afterstates(state.board)), strict=True)
        values = [gain + after_spawn(after, lambda b: value(b.tobytes())) if ok else -1 for after, gain, ok in moves]
        return float(values[choose(state, values)])

    return after_spawn(np.zeros(game.shape, np.int8), lambda one: after_spawn(one, lambda b: value(b.tobytes())))


def worst_result(agent, seat):
    """The agent's reward against a memoised minimax that tries every reply and knows the agent's moves."""

    @functools.cache
    def value(key):
        state = agent.game.state_of(np.frombuffer(key, np.int8).reshape(1, *agent.game.shape).copy())
        if state.to_move[0] == seat:
            after = agent.game.step(state, agent.act(state.board), RNG)
        else:
            after = children(agent.game, state, RNG).after
        results = zip(after.board, after.done, after.rewards[:, seat], strict=True)
        return min(float(reward) if done else value(board.tobytes()) for board, done, reward in results)

    return value(agent.game.start(1, RNG).board.tobytes())


def seconds(run):
    return f"{read_metrics(run)[-1]['seconds']:.0f} s"


def main():
    print(machine())
    run = trained("tabular-2048", "--game 2048 --preset tabular")
    agent = dqn_games.load_agent(run)
    score = expected_score(agent.game, lambda state, _: agent.choose(state, RNG)[0])
    best = expected_score(agent.game, lambda _, values: np.argmax(values))
    print(f"2x2 2048, {seconds(run)}: exact mean score {score:.4f} of a possible {best:.4f}")
    for name, game, preset in (("tabular-connect4", "connect4", "tabular"), ("tic-tac-toe", TIC_TAC_TOE, "classic")):
        run = trained(name, f"--game {game} --preset {preset}")
        worst = [worst_result(dqn_games.load_agent(run, game), seat) for seat in (0, 1)]
        print(f"{name}, {seconds(run)}: worst result by seat {worst}, where 0 is a draw and -1 a loss")


if __name__ == "__main__":
    main()
