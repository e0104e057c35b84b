import numpy as np
import pytest

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.slides import TILES
from dqn_games.support.arrays import random_choice

pytestmark = pytest.mark.slow
GAMES = 10_000


def play_both(game, reference, spawn, board_of, legal_of):
    rng = np.random.default_rng(0)
    state, theirs = game.start(GAMES, rng), [reference.new_initial_state() for _ in range(GAMES)]
    spawn(theirs, state.board)
    scores = np.zeros((GAMES, game.players))
    while theirs:
        assert [legal_of(t) for t in theirs] == [np.flatnonzero(row).tolist() for row in state.legal]
        assert [t.current_player() for t in theirs] == state.to_move.tolist()
        actions = random_choice(state.legal, rng)
        after = game.step(state, actions, rng)
        for t, action in zip(theirs, actions.tolist(), strict=True):
            t.apply_action(action)
        if game.players == 1:
            spawn(theirs, after.board - game.afterstates(state.board)[0][np.arange(len(state)), actions])
        scores += after.rewards
        assert np.array_equal(board_of(theirs), TILES[after.board] if game.players == 1 else after.board)
        assert [t.is_terminal() for t in theirs] == after.done.tolist()
        assert [t.returns() for t in theirs] == scores.tolist()
        theirs, state, scores = [t for t in theirs if not t.is_terminal()], after[~after.done], scores[~after.done]


def test_connect_four():
    import pyspiel

    def boards(states):
        return [[[".xo".index(cell) for cell in row] for row in str(state).split()] for state in states]

    play_both(ConnectFour(), pyspiel.load_game("connect_four"), lambda *_: None, boards, lambda t: t.legal_actions())


def test_2048():
    import pyspiel

    def spawn(states, new_tiles):
        for n, row, column in np.argwhere(new_tiles).tolist():
            states[n].apply_action(2 * (4 * row + column) + int(new_tiles[n, row, column] == 2))

    def boards(states):
        return np.reshape([state.observation_tensor(0) for state in states], (-1, 4, 4))

    def legal(state):
        # legal_actions() omits a move whose only effect is to merge into a tile that the last move made, though
        # OpenSpiel plays that move correctly. A move that changes the board is followed by a spawn.
        listed = state.legal_actions()
        return [action for action in range(4) if action in listed or state.child(action).is_chance_node()]

    play_both(Twenty48(), pyspiel.load_game("2048"), spawn, boards, legal)
