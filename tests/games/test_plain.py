import random
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pygame
import pytest

import dqn_games
from dqn_games.games.board import grid_of
from dqn_games.games.notation import move_names, read_moves
from dqn_games.games.plain.game import PlainGame
from dqn_games.games.record import Record
from dqn_games.games.statistics import game_statistics
from dqn_games.play import paint
from dqn_games.play.saved_game import SavedGame, save_record
from dqn_games.play.views import view_of
from dqn_games.play.views.view import Marks, Moment
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game
from dqn_games.support.arrays import random_choice
from dqn_games.support.errors import InputError
from dqn_games.training.observers import SlowRulesNotice
from tests.games import plain_games
from tests.support import ROOT, bits, stopped_at

FILE = plain_games.__file__
STORED = ROOT / "tests" / "stored" / "plain-class" / "cells"
TINY = {
    "parallel_games": 8,
    "learner.horizon": 4,
    "learner.batch_size": 16,
    "learner.moves_per_update": 16,
    "eval.every": 0,
    "threads": 1,
}


@cache
def game_of(name):
    return load_game(f"{FILE}:{name}")


GOOD = """
import random
class Mine:
    def __init__(self):
        self.board = [[0] * 2 for _ in range(2)]
        self.player = 1
    def legal_moves(self):
        return [(r, c) for r in range(2) for c in range(2) if not self.board[r][c]]
    def play(self, move):
        self.board[move[0]][move[1]] = self.player
        self.player = 3 - self.player
    def winner(self):
        return 0
"""
OWN_BOARD = "    def __init__(self):\n        self.board ="


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (OWN_BOARD, "    board = [[0, 0], [0, 0]]\n    def __init__(self):\n        _ =", "`board` is shared"),
        (OWN_BOARD, "    def __init__(self, b=[[0, 0], [0, 0]]):\n        self.board = b or", "`board` is shared"),
        ("[[0] * 2 for _ in range(2)]", "[[0] * 2] * 2", "all the same list"),
        ("[[0] * 2", "[[''] * 2", "whole numbers"),
        ("(self):\n        self.board", "(self, size):\n        self.board", "give every argument a default"),
        ("class Mine:", "class Mine:\n    moves = [(0, 0), (0, 1), (1, 0)]", r"\(1, 1\), which is not in `moves`"),
        ("[(r, c) for", "[2 * r + c for", "needs `moves`"),
        ("[(r, c) for", "[[r, c] for", "use a tuple"),
        ("return [(r", "[(r", "must return a list"),
        ("self.player = 1", "self.player = 0", "must be 1 or 2, not 0"),
        ("3 - self.player", "1", "never changed"),
        ("return 0", "return all(map(all, self.board))", "winner.. must return 1 or 2"),
        ("def winner", "def who_won", "has no `winner`"),
        ("= self.player\n", "= random.SystemRandom().randint(1, 99)\n", "two different games"),
        ("self.board[move[0]]", "self.board[move[2]]", "line 10: IndexError"),
    ],
)
def test_the_checker_explains_the_usual_mistakes(right, wrong, message):
    assert right in GOOD
    Path("mine.py").write_text(GOOD.replace(right, wrong))
    with pytest.raises(InputError, match=message):
        load_game("mine.py:Mine")


@pytest.mark.parametrize("name", ["Hex4", "Pawns"])
def test_a_batch_goes_as_the_class_itself_does(name):
    game, rng = game_of(name), np.random.default_rng(1)
    for _ in range(5):
        state, own = game.start(1, rng), getattr(plain_games, name)()
        while not state.done[0]:
            assert {game.moves[a] for a in np.flatnonzero(state.legal[0])} == set(own.legal_moves())
            assert (state.to_move[0] + 1, game.cell_numbers(state).tolist()) == (own.player, own.board)
            actions = random_choice(state.legal, rng)
            state = game.step(state, actions, rng)
            own.play(game.moves[actions[0]])
        assert state.rewards[0, 0] == {1: 1, 2: -1}.get(own.winner(), 0)
    assert len(game.start(0, rng)) == 0


def test_chance_comes_from_the_seed_and_leaves_the_users_random_alone():
    game, before = game_of("Race"), random.getstate()
    roll = np.full(40, game.moves.index("roll the die"))
    one, again, other = (game.step(game.start(40, r), roll, r) for r in map(np.random.default_rng, (0, 0, 1)))
    assert np.array_equal(one.board, again.board) and not np.array_equal(one.board, other.board)
    assert np.array_equal(game.unpack_state(game.pack_state(one)).board, one.board)
    assert random.getstate() == before
    assert game_statistics(game).chance and not game_statistics(game_of("Hex4")).chance


def test_moves_are_named_as_the_board_labels_them_and_saved_games_load():
    game = game_of("Pawns")
    record = read_moves(game, Record.new(game, 0), "b1-b2, a4-a3, b2-a3")
    assert game.cell_numbers(record.states[-1]).tolist() == [[1, 0, 1], [0, 0, 0], [1, 0, 0], [0, -1, -1]]
    save_record(Path("game.txt"), game, record, ["Ann", "Bo"])
    assert SavedGame.read(Path("game.txt")).record(game).actions == record.actions
    assert len(grid_of(game).kinds) == 6
    assert sorted(game_of("Race").move_labels) == ["roll-the-die", "walk"]


def test_a_batched_game_with_no_labels_names_its_cells_too():
    class Unnamed(type(load_game(f"{ROOT}/examples/othello.py:Othello6"))):
        pass

    game = Unnamed()
    game.move_labels = ()
    start = Record.new(game, 0)
    assert list(move_names(game, start.states[0]).values()) == ["c2", "b3", "e4", "d5"]
    assert read_moves(game, start, "9").actions == [8]


@pytest.mark.parametrize("name", ["Hex5", "Drawn"])
def test_every_cell_can_be_clicked(name):
    game, surface = game_of(name), pygame.Surface((600, 400))
    view, state = view_of(game), game.start(1, np.random.default_rng(0))
    action_at = view.draw(surface, surface.get_rect(), Moment(state), Marks(choosing=True))
    clicks = [action_at((x, y)) for y in range(0, 400, 8) for x in range(0, 600, 8)]
    in_reading_order = list(dict.fromkeys(action for action in clicks if action is not None))
    assert in_reading_order == list(range(game.actions))
    assert clicks[0] is None


def test_pieces_that_move_have_their_seats_colours_and_a_hint_is_an_arrow():
    game, surface = game_of("Kings"), pygame.Surface((400, 400))
    view, state = view_of(game), game.start(1, np.random.default_rng(0))
    view.draw(surface, surface.get_rect(), Moment(state), Marks(hint=game.moves.index(((0, 1), (1, 1)))))
    grid = view.grid(surface.get_rect())

    def colour_at(row, column):
        return surface.get_at([round(part) for part in grid.centre(row, column)])[:3]

    first_king, second_king, rock = colour_at(0, 1.33), colour_at(3, 1.33), colour_at(2, 2.33)
    assert (first_king, second_king, rock) == (*paint.SEATS, paint.BACKGROUND)
    assert colour_at(0.5, 1) == paint.GOOD


def test_strong_is_the_default_and_chooses_its_method_from_the_game():
    def method(name, **changes):
        config = for_game(game_of(name), None, changes)
        return config.preset, config.learner.every_move

    assert method("Hex5") == method("Hex5", **{"learner.gamma": 0.9}) == ("strong", False)
    assert method("Hex5", **{"network.dense": [8]}) == method("Hex4") == method("Race") == ("strong", True)
    assert method("Hex4", preset="grid") == ("grid", False)


def test_a_stored_run_of_the_cells_learner_gives_its_values_and_the_classs_own_moves():
    agent = dqn_games.load_agent(STORED, game_of("Hex5"))
    assert agent.q_values([plain_games.Hex5()])[0] == pytest.approx(np.loadtxt(STORED / "answers.txt"), abs=1e-4)
    own = plain_games.Hex5()
    while not own.winner():
        (move,) = agent.act([own])
        assert move in own.legal_moves()
        own.play(move)
    assert agent.act([]) == []


@pytest.mark.slow
def test_a_stored_run_of_the_cells_learner_resumes():
    shutil.copytree(STORED, "run")
    dqn_games.train(game_of("Hex5"), resume="run", settings={"steps": 160})
    assert bits("run")["agents"]["0"]["progress"]["updates"] > bits(STORED)["agents"]["0"]["progress"]["updates"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "preset"), [("Race", "strong"), ("Pawns", "grid")])
def test_unlike_games_train_resume_exactly_and_search(name, preset):
    game = game_of(name)
    settings = {**TINY, **({"network.blocks": 1, "learner.optimizer": "adam"} if preset == "grid" else {})}
    dqn_games.train(game, preset, "whole", {**settings, "steps": 192})
    with stopped_at(80):
        dqn_games.train(game, preset, "parts", {**settings, "steps": 192})
    dqn_games.train(game, resume="parts", settings={"steps": 192})
    assert bits("whole") == bits("parts")
    own = getattr(plain_games, name)()
    assert dqn_games.load_agent("whole", game, search=20).act([own])[0] in own.legal_moves()


def test_a_player_of_ones_own_takes_objects_and_gives_moves():
    card = dqn_games.evaluate(plain_games.first_move, plain_games.Hex4, "random", 4)
    assert card["matches"][0]["games"] == 4
    with pytest.raises(InputError, match=r"illegal move: \(0, 0\)"):
        dqn_games.evaluate(plain_games.always_the_corner, game_of("Hex4"), "random", 4)


@pytest.mark.slow
def test_players_from_files_meet_in_a_tournament():
    players = {"first": f"{FILE}:first_move", "corner": f"{FILE}:always_the_corner"}
    standings = dqn_games.tournament(players, f"{FILE}:Hex4", 4, move_time=60)
    assert "illegal move: (0, 0)" in str(dict(standings))
    assert "changed the boards" not in str(dict(standings))


def test_training_says_when_the_rules_take_most_of_the_time(capsys):
    game = PlainGame(plain_games.Hex4)
    quick, slow = SlowRulesNotice(game), SlowRulesNotice(game)
    quick.after_round(None, last=True)
    assert not capsys.readouterr().err
    game.seconds_in_rules += 1000
    slow.after_round(None, last=True)
    slow.after_round(None, last=True)
    assert capsys.readouterr().err.count("The rules of Hex4 take") == 1


@pytest.mark.parametrize(("name", "said"), [("Kings", True), ("Pawns", False), ("Race", False)])
def test_slow_rules_that_list_every_pair_of_cells_are_told_so(capsys, name, said):
    game = game_of(name)
    watcher = SlowRulesNotice(game)
    game.seconds_in_rules += 1000
    watcher.after_round(None, last=True)
    assert ("every pair of cells" in capsys.readouterr().err) == said


def test_analyze_takes_the_class_itself():
    class Line:
        def __init__(self):
            self.board, self.player = [[0, 0, 0]], 1

        def legal_moves(self):
            return [(0, column) for column in range(3) if not self.board[0][column]]

        def play(self, move):
            self.board[0][move[1]] = self.player
            self.player = 3 - self.player

        def winner(self):
            return 0

    assert dqn_games.analyze("random", "b1", game=Line)["played"] == ["b1"]
