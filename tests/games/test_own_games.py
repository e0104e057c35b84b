"""Games unlike the built-in ones, through the real commands."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.evaluation.rollout import GamesInProgress, play_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.encoders import encoder_of
from dqn_games.games.moves import children
from dqn_games.players.baselines import RandomPlayer
from dqn_games.runs.games import load_game
from tests.small_games import Boxes, Corridor, Duel, Standoff
from tests.support import ROOT, bits, random_states, stopped_at

SMALL = f"{ROOT}/tests/small_games.py"
OTHELLO, PIG = f"{ROOT}/examples/othello.py:Othello", f"{ROOT}/examples/pig.py:Pig"
TIC_TAC_TOE = (ROOT / "examples" / "tic_tac_toe.py").read_text()
TINY = "parallel_games=8 network.dense=[8] learner.batch_size=8 learner.moves_per_update=16 learner.learning_starts=0"
RNG = np.random.default_rng(0)


def tiny(game, preset, *more):
    settings = [*TINY.split(), "eval.every=0", "log.every=100", "save.every=1000", *more]
    return ["--game", game, "--preset", preset, *(f"--set={setting}" for setting in settings)]


class Leftward:
    def choose(self, state, rng):
        return np.zeros(len(state), int)


def test_othello_has_the_known_numbers_of_move_sequences():
    """OEIS A124004."""
    game = load_game(OTHELLO)
    state, counts = game.start(1, RNG), []
    for _ in range(7):
        counts.append(len(state := children(game, state, RNG).after))
    assert counts == [4, 12, 56, 244, 1396, 8200, 55092]


def test_othello_passes_only_when_it_must():
    game = load_game(f"{OTHELLO}6")
    state = random_states(game, 3000)
    passes = state.legal[:, game.pass_action]
    assert passes.any() and np.array_equal(passes, ~state.legal[:, :36].any(axis=1))
    after = game.step(state[passes], np.full(passes.sum(), 36), RNG)
    assert np.array_equal(after.board, state.board[passes]) and (after.to_move != state.to_move[passes]).all()


@pytest.mark.parametrize("name", ["cells", "mover"])
def test_a_turned_observation_is_the_observation_of_the_turned_position(name):
    game = load_game(f"{OTHELLO}6")
    encoder, state = encoder_of(game, name), random_states(game, 30)
    for symmetry in game.symmetries:
        image = game.state_of(symmetry.image(state.board), state.extra)
        assert np.array_equal(encoder.turned(encoder.observe(state), symmetry), encoder.observe(image))
    assert encoder.encode(encoder.observe(state[:0])).shape[1:] == encoder.encode(encoder.observe(state)).shape[1:]


def test_near_counts_look_alike_to_the_network():
    game = load_game(PIG)
    encoder, scores = encoder_of(game, "mover"), np.int8([[20, 0], [21, 0], [25, 0], [40, 0]])
    first, *others = encoder.encode(encoder.observe(game.state_of(scores, np.zeros((4, 2), np.int8))))
    near, middling, far = (np.linalg.norm(other - first) for other in others)
    assert 0 < 2 * near < middling < far / 2


@pytest.mark.parametrize(
    ("game", "preset"),
    [(f"{OTHELLO}6", "strong"), (PIG, "strong"), (PIG, "classic"), (f"{SMALL}:Standoff", "strong")],
    ids=["othello", "pig", "pig-classic", "endless"],
)
def test_resume_is_exact_and_the_agent_takes_states(cli, game, preset):
    flags = tiny(game, preset, *(["learner.horizon=5"] if preset == "strong" else []))
    assert cli("dqn-train", *flags, "--steps", 320, "--run", "whole").code == 0
    with stopped_at(112):
        cli("dqn-train", *flags, "--steps", 320, "--run", "parts")
    cli("dqn-train", "--resume", "parts", "--game", game, "--steps", 320)
    assert bits("parts") == bits("whole") and bits("whole")["agents"]["0"]["progress"]["updates"] > 5
    agent = dqn_games.load_agent("whole", game, search=8)
    state = agent.game.start(3, RNG)
    assert state.legal[np.arange(3), agent.act(state)].all() and agent.q_values(state[:0]).shape[0] == 0
    if agent.game.extra_values:
        with pytest.raises(ValueError, match="give the State"):
            agent.act(state.board)


def test_strong_is_sized_from_the_game_and_its_printed_config_is_complete(cli):
    printed = {
        game: cli("dqn-train", "--game", game, "--preset", "strong", "--print-config").out for game in (OTHELLO, PIG)
    }
    othello, pig = map(tomllib.loads, printed.values())
    assert (othello["learner"]["values"], pig["learner"]["values"]) == ("positions", "moves")
    small = tomllib.loads(cli("dqn-train", "--game", f"{SMALL}:Loot", "--preset", "strong", "--print-config").out)
    assert othello["network"]["dense"][0] > small["network"]["dense"][0] and othello["steps"] > 10 * small["steps"]
    assert (othello["network"]["output"], small["network"]["output"]) == ("tanh", "linear")
    assert othello["steps"] == othello["learner"]["schedule_steps"] and othello["network"]["mirror"]
    Path("all.toml").write_text(printed[PIG])
    assert cli("dqn-train", "--game", PIG, "--config", "all.toml", "--print-config").out == printed[PIG]
    cli("dqn-train", "--game", PIG, "--preset", "strong", "--set", "learner.values=positions").refused("chance")


def test_a_games_own_attributes_are_not_taken_for_an_environments():
    game = Boxes()
    game.settings, game.numbering, game.gym_id, game.games_at_once = "easy", "from one", 7, "many"
    game.step_cost, game.playouts, game.spawns, game.secret, game.has_masks = "dear", 3, [], "a word", True
    state = game.start(1, RNG)
    assert dqn_games.load_agent("random", game).act(state)[0] in np.flatnonzero(state.legal[0])
    assert dqn_games.load_agent("mcts:5", game).act(state)[0] in np.flatnonzero(state.legal[0])
    result = dqn_games.tournament(["random", "negamax:1"], game, games=2, save="games")
    assert len(result["ranking"]) == 2 and len(list(Path("games").rglob("*.txt"))) == 2


def test_an_attribute_that_would_switch_on_a_part_of_game_is_refused():
    game = Boxes()
    game.is_opaque = True
    with pytest.raises(ValueError, match="uses the name `is_opaque` itself"):
        dqn_games.load_agent("random", game)


def test_a_game_that_never_ends_is_cut_and_counted(cli):
    results = play_games(Corridor(), [Leftward()], 1, RNG)
    assert results.cut.all() and results.lengths[0] == 10_000
    game = f"{SMALL}:Corridor"
    flags = tiny(game, "classic", "game.move_limit=20", "eval.every=200", "eval.games=2")
    assert cli("dqn-train", *flags, "--steps", 400, "--run", "run").code == 0
    assert bits("run")["tally"]["totals"]["games"] == 16
    card = json.loads(cli("dqn-eval", "run", "--game", game, "--games", 3, "--json").out)
    assert (card["cut"], card["opening_moves"]) == (3, 0)


def test_two_players_draw_a_cut_game_whatever_was_paid():
    results = play_games(Standoff(), [RandomPlayer(), RandomPlayer()], 4, RNG, opening_moves=50)
    assert results.cut.all() and results.points.tolist() == [0.5] * 4
    assert results.lengths.tolist() == [7] * 4


@pytest.mark.parametrize("preset", ["classic", "strong"])
def test_a_cut_game_still_bootstraps(cli, preset):
    """Each move pays the first seat 1 for ever. If the cut after three moves were an end, Q would stay under 3."""
    flags = tiny(f"{SMALL}:Standoff", preset, "game.move_limit=3", "learner.gamma=0.8", "learner.learning_rate=0.03")
    flags += ["--set=learner.target_every=5"] if preset == "classic" else []
    cli("dqn-train", *flags, "--buffer-size", 200, "--steps", 4000, "--run", "run")
    q = dqn_games.load_agent("run", f"{SMALL}:Standoff").q_values([[0]])
    assert q.max() == pytest.approx({"classic": 2, "strong": 1}[preset] / (1 - 0.8), rel=0.15)


@pytest.mark.parametrize(("game", "moves", "made"), [(Duel(), 2, 1), (ConnectFour(4, 4), 100, None)])
def test_random_opening_moves_never_end_a_game(game, moves, made):
    in_progress = GamesInProgress(game, 50, RNG)
    in_progress.open(moves)
    assert not in_progress.state.over.any()
    assert children(game, in_progress.state, RNG).after.done.all(), "it stops only where every move would end the game"
    assert made is None or (in_progress.lengths == made).all()


def test_a_game_of_two_moves_trains_and_is_evaluated(cli):
    result = cli("dqn-train", *tiny(f"{SMALL}:Duel", "classic", "eval.every=100"), "--steps", 200, "--run", "run")
    assert result.code == 0 and list(Path("run").glob("best-*"))


def test_a_file_imports_its_own_neighbours_and_may_give_numpy_sizes():
    for folder, name in (("a", "First"), ("b", "Second")):
        Path(folder).mkdir()
        Path(folder, "naming.py").write_text(f"NAME = {name!r}")
        sizes = "name, players, shape = NAME, np.int8(2), (np.int64(3), 3)"
        text = TIC_TAC_TOE.replace("    players = 2\n", "").replace("shape = (3, 3)", sizes)
        Path(folder, "mine.py").write_text(text.replace("LINES =", "from naming import NAME\nLINES ="))
        game = load_game(f"{folder}/mine.py:TicTacToe")
        assert (game.name, game.players, game.shape) == (name, 2, (3, 3))
    assert not list(Path().rglob("__pycache__"))


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("done=done", "done=done.squeeze()[...]", "in a batch of one game"),
        ("actions = 9", "actions, move_labels = 9, 'a b c d e f g h h'.split()", "different words"),
        ("actions = 9", "actions, pass_action = 9, 9", "pass_action"),
        ("actions = 9", "actions, extra_values = 9, (2,)", "`extra` from start"),
    ],
)
def test_the_checker_knows_the_optional_parts(cli, right, wrong, words):
    Path("mine.py").write_text(TIC_TAC_TOE.replace(right, wrong))
    cli("dqn-train", "--game", "mine.py:TicTacToe").refused(words)


class Smeared(Boxes):
    def step(self, state, actions, rng):
        boards = state.board.copy()
        boards[:, actions] = 1
        return self.state_of(boards, state.extra)


class Modest(Boxes):
    best_return = 1


@pytest.mark.parametrize(("game", "words"), [(Smeared, "alone than in a batch"), (Modest, "more than `best_return`")])
def test_a_slip_that_would_spoil_training_or_search_silently_is_refused(game, words):
    with pytest.raises(ValueError, match=words):
        load_game(game())
