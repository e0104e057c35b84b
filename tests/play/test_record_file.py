"""`tests/stored-games/` may gain files, and must never lose or change one."""

from pathlib import Path

import numpy as np
import pytest

from dqn_games import Game, State
from dqn_games.games.notation import read_moves, write_moves
from dqn_games.games.record import Record
from dqn_games.play.saved_game import SavedGame, save_record
from dqn_games.runs.games import load_game
from dqn_games.support.arrays import random_choice
from dqn_games.support.errors import InputError
from tests.support import ROOT

STORED = ROOT / "tests" / "stored-games" / "version-1"
PIG, SMALL = f"{ROOT}/examples/pig.py:Pig", f"{ROOT}/tests/small_games.py"


def loaded(path, game=None):
    saved = SavedGame.read(Path(path))
    return saved.record(load_game(game) if game else saved.game(), seed=99)


@pytest.mark.parametrize(
    "name", ["connect4", "2048", PIG, f"{SMALL}:Bet", f"{SMALL}:Boxes", "gym:FrozenLake-v1", "openspiel:backgammon"]
)
def test_a_game_comes_back_as_it_was_played(name):
    if name.startswith("openspiel"):
        pytest.importorskip("pyspiel")
    game, rng = load_game(name), np.random.default_rng(0)
    record = Record.new(game, 5)
    while not record.over and len(record.actions) < 60:
        record.play(game, int(random_choice(record.states[-1].legal, rng)[0]))
    save_record(Path("game"), game, record, ["A\nmoves: 1", "B"])
    again = loaded("game", name if ".py" in name else None)
    assert (again.actions, again.over) == (record.actions, record.over)
    assert np.array_equal(again.totals, record.totals)
    assert np.array_equal([state.board for state in again.states], [state.board for state in record.states])


def test_games_stored_in_version_1_still_load():
    assert loaded(STORED / "connect4.txt").actions == [3, 3, 4, 4, 5, 6, 2]
    assert loaded(STORED / "pig.txt", PIG).states[-1].board.tolist() == [[8, 8]]
    tiles = loaded(STORED / "2048.txt")
    assert (len(tiles.actions), tiles.scores[0], tiles.over) == (153, 1472, True)


def test_a_file_reads_the_same_after_an_editor():
    text = (STORED / "2048.txt").read_text().upper().replace(": ", " :\u00a0").replace("\n", " \r\n\r\n\t")
    Path("game").write_bytes(f"\ufeff# mine\n{text}".encode())
    assert loaded("game").scores == loaded(STORED / "2048.txt").scores


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("game: 2048\nstart: 1=1 2=1\nmoves: left", "move 1 depends on chance"),
        ("game: 2048\nstart: 1=1 2=1\nmoves: left {2=9}", "move 1: .* is not a possible outcome"),
        ("game: 2048\nstart: 17=1\nmoves:", "'17=1' does not give"),
        ("game: 2048\nmoves:", "needs its `start`"),
        ("game: 2048\nboard: 5x5\nmoves: 1", "played on a 5x5 board"),
        ("game: connect4\nboard: 50x6\nmoves: 1", "4 to 12 rows"),
        ("game: connect4\nstart: 1=1\nmoves:", "a disc floats"),
        ("game: connect4\nstart: 36=2\nmoves:", "as many discs"),
        ("game: connect4\nmoves: 4 {1=1}", "move 1 involves no chance"),
        ("game: connect4\nmove: 1", "line 3: unknown key 'move'; did you mean 'moves'"),
        ("game: connect4", "no line that begins with 'moves:'"),
        ("game: a.py:A\nmoves:", "name that with --game"),
        ('game: x\nsettings: {"name": "gym", "id": "this:A-v0"}\nmoves:', "must be named again"),
        ('game: gym-CartPole-v1\nsettings: {"name": "gym", "id": "CartPole-v1"}\nseed: 1\ncheck: 0\nmoves: 0', "check"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(text, words):
    Path("game").write_text(f"dqn-games record 1\n{text}")
    with pytest.raises(InputError, match=words):
        loaded("game")


@pytest.mark.parametrize(("text", "words"), [("", "not a saved game"), ("dqn-games record 2", "version 2")])
def test_another_kind_or_version_of_file_is_refused(text, words):
    Path("game").write_text(text)
    with pytest.raises(InputError, match=words):
        loaded("game")


def comes_back(game, seed, longest):
    """A random game must return from its file and from its printed moves."""
    record, rng = Record.new(game, seed), np.random.default_rng(seed)
    while not record.over and len(record.actions) < longest:
        record.play(game, int(random_choice(record.states[-1].legal, rng)[0]))
    save_record(Path("game"), game, record, ["A", "B"])
    assert SavedGame.read(Path("game")).record(game).actions == record.actions, game.name
    assert read_moves(game, Record.new(game, seed), write_moves(game, record)).actions == record.actions, game.name


@pytest.mark.slow
def test_every_openspiel_game_comes_back():
    import open_spiel.python.games  # noqa: F401
    import pyspiel

    tried = set()
    for name in pyspiel.registered_names():
        try:
            game = load_game(f"openspiel:{name}")
        except InputError:
            continue
        for seed, longest in enumerate((1, 2, 100)):
            comes_back(game, seed, longest)
        tried.add(name)
    assert {"nim", "chess", "backgammon", "python_tic_tac_toe"} <= tried and len(tried) > 30


@pytest.mark.parametrize(
    "labels",
    [("a;", "b,", ";c"), ("#1", "#2", "#"), ("1", "1,2", "2"), ("1.", "1-0", "*"), ("{a}", "[b]", "(1. c)"), "a!?"],
)
def test_moves_of_any_name_come_back(labels):
    game = type("Named", (Pile,), {"move_labels": list(labels)})()
    for seed in range(6):
        comes_back(game, seed, 30)


class Pile(Game):
    """Take one to three of 30."""

    players, actions, shape, cell_values = 1, 3, (1,), 31

    def start(self, count, rng):
        return self.state_of(np.full((count, 1), 30))

    def step(self, state, actions, rng):
        return self.state_of(np.maximum(state.board - 1 - actions[:, None], 0))

    def state_of(self, boards):
        count = len(boards)
        return State(boards, np.zeros(count, int), (boards > 0).repeat(3, 1), np.zeros((count, 1)), boards[:, 0] == 0)
