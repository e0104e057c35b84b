"""What a board game declares is checked, and what it does not declare is never assumed."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dqn_games
from dqn_games.evaluation.symptoms import agent_trial
from dqn_games.games.encoders import encoder_of
from dqn_games.learners.self_play import Tally
from dqn_games.players.baselines import default_matches
from dqn_games.runs.build import make_game
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from tests.games import surprising_games as games
from tests.games.plain_games import Hex5, Race
from tests.support import ROOT

TINY = {"steps": 64, "parallel_games": 8, "learner.horizon": 2, "learner.batch_size": 8, "eval.every": 0, "threads": 1}


def game_of(name):
    return load_game(f"{games.__file__}:{name}")


def in_a_run(game, **settings):
    return make_game(for_game(game, None, settings), game)


def declaring(plain, **members):
    from dqn_games.games.plain.game import PlainGame

    return PlainGame(type(plain.__name__, (plain,), members))


def towers(height):
    position = games.Towers()
    position.board = [height, 0]
    return position


def perfect_nim(positions):
    return ["two" if sum(position.board) % 3 == 2 else "one" for position in positions]


@pytest.mark.parametrize("plain", [games.SecondOpens, games.EitherOpens])
def test_the_first_seat_is_whoever_opens(plain):
    card = dqn_games.evaluate(perfect_nim, plain, perfect_nim, 20, opening_moves=0, balance=True)
    assert card["balance"]["first"] == 1
    assert [opening["score"] for opening in card["balance"]["openings"]] == [1, 0]
    assert (card["matches"][0]["first"]["wins"], card["matches"][0]["second"]["wins"]) == (10, 0)


def test_the_metrics_count_the_openers_wins_as_the_first_seats():
    game, rng = game_of("EitherOpens"), np.random.default_rng(0)
    state, tally = game.start(10, rng), Tally(10, 2, game.shapings()["score"])
    for _ in range(7):  # one stone each time, so the opener takes the last
        before, state = state, game.step(state, np.zeros(10, int), rng)
        tally.add(before, state)
    assert (tally.totals["wins_0"], tally.totals["wins_1"]) == (10, 0)


def test_a_number_that_random_games_missed_stops_the_agent_whoever_hosts_the_game():
    agent = dqn_games.train(games.Towers, run="run", settings=TINY)
    with pytest.raises(ValueError, match=r"holds 19, .* `board_range = \(0, 38\)`"):
        agent.q_values([towers(19)])
    with pytest.raises(ValueError, match="board_range"):
        dqn_games.evaluate(lambda positions: ["add"] * len(positions), games.Towers, agent, 2)


@pytest.mark.parametrize(("name", "boards"), [("TallTowers", ([12, 0], [19, 0])), ("Coins", ([999], [1000]))])
def test_every_number_in_the_range_is_told_apart(name, boards):
    game, positions = in_a_run(game_of(name)), [getattr(games, name)() for _ in boards]
    for position, board in zip(positions, boards, strict=True):
        position.board = board
    encoder = encoder_of(game, "mover")
    one, other = encoder.encode(encoder.observe(game.parse(positions)))
    assert np.abs(one - other).max() >= 0.3


@pytest.mark.parametrize(("declared", "message"), [((0, 5), "outside `board_range`"), (20, "lowest and the highest")])
def test_a_wrong_range_is_refused(declared, message):
    with pytest.raises(InputError, match=message):
        declaring(games.Towers, board_range=declared)


def test_no_symmetry_is_used_unless_it_is_declared():
    game = game_of("Corner")
    assert not for_game(game, None, {"preset": "grid"}).network.mirror
    assert not in_a_run(game, preset="grid").symmetries


@pytest.mark.parametrize(
    ("plain", "declared", "message"),
    [
        (Hex5, ["left_right"], "left_right is not a symmetry .* half_turn"),
        (Hex5, "all", "not a symmetry"),
        (Hex5, ["half turn"], "half_turn"),
        (Hex5, 2, "list of names"),
        (Race, "left_right", "rows and columns"),
    ],
)
def test_a_declared_symmetry_is_checked(plain, declared, message):
    with pytest.raises(InputError, match=message):
        declaring(plain, symmetries=declared)


def test_a_run_keeps_its_symmetries_and_numbers_when_the_class_changes():
    config = for_game(declaring(Hex5, symmetries=["half_turn"]), None, {})
    later = make_game(config, declaring(Hex5, board_range=(0, 5)))
    assert config.network.mirror
    assert [one.cells.tolist() for one in later.symmetries] == [list(range(25))[::-1]]
    assert later.cell_values == 3


def test_a_batched_game_may_name_its_symmetries_and_their_moves_are_checked():
    kind = type(load_game(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"))
    assert len(load_game(type("Named", (kind,), {"symmetries": "all"})()).symmetries) == 7

    class LeftPays(kind):
        mirror = np.arange(9).reshape(3, 3)[:, ::-1].ravel()
        symmetries = (dqn_games.Symmetry(mirror, mirror),)

        def step(self, state, actions, rng):
            return replace(super().step(state, actions, rng), rewards=np.outer(actions == 0, [1.0, -1.0]))

    with pytest.raises(InputError, match="symmetry 0 changes what a move does"):
        load_game(LeftPays())


def test_the_opponents_card_does_not_change_the_agents_values():
    agent = dqn_games.train(games.Kuhn, run="run", settings=TINY)
    low, high = games.Kuhn(), games.Kuhn()
    for position, other_card in ((low, 1), (high, 3)):
        position.cards = [other_card, 2]
        position.play("bet")
    assert np.array_equal(*agent.q_values([low, high]))
    with pytest.raises(ValueError, match=r"keeps `cards` outside it.*perfect_information = True"):
        dqn_games.load_agent("run", games.Kuhn, search=10)
    with pytest.raises(ValueError, match=r"learner\.values=moves"):
        dqn_games.train(games.Kuhn, run="other", settings={**TINY, "learner.values": "positions"})
    assert not Path("other").exists()


@pytest.mark.parametrize(
    ("name", "values"), [("Pennies", "moves"), ("Coins", "positions"), ("TallTowers", "positions"), ("Kuhn", "moves")]
)
def test_look_ahead_in_play_is_only_for_games_without_a_secret(name, values):
    game = game_of(name)
    assert for_game(game, None, {}).learner.values == values
    assert (default_matches(game, 200) == [("random", 200)]) == (values == "moves")


def test_q_is_limited_only_where_the_game_declares_its_best_return():
    def output(name):
        return for_game(load_game(f"{ROOT}/examples/{name}"), None, {"preset": "strong"}).network.output

    assert (output("tic_tac_toe.py:TicTacToe"), output("othello.py:Othello6")) == ("linear", "tanh")


def test_the_diagnosis_scores_the_agent_and_not_its_opponent_when_player_two_opens():
    game = game_of("SecondOpens")
    settings = SimpleNamespace(learner=SimpleNamespace(reward="score", gamma=1.0))

    def perfect_values(state):
        return np.float32([[move == best for move in game.moves] for best in perfect_nim(game.unparse(state))])

    assert agent_trial(SimpleNamespace(game=game, config=settings, values=perfect_values)).scores.mean() > 0.3
