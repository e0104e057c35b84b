from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.encoders import Encoder
from dqn_games.games.game import State
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.learners.exploration import HeldMoves, RandomOpenings
from dqn_games.learners.replay import PrioritisedReplay, Replay
from dqn_games.learners.transitions import AllMoves, SeatMoves, augment
from dqn_games.networks.table import QTable
from dqn_games.runs import migrate
from dqn_games.training.loop import train
from dqn_games.training.run import Run, checked_game
from tests.support import played, random_states, small_config

RNG = np.random.default_rng(0)
NO = np.array([False])
ENCODER = SimpleNamespace(observe=lambda state: state.board, example=lambda: np.zeros((1, 1), int))


@given(st.integers(1, 12), st.lists(st.integers(0, 30), max_size=12))
def test_the_replay_is_a_bounded_deque_also_across_a_save(capacity, batches):
    replay, reference, total = Replay(capacity), deque(maxlen=capacity), 0
    for size in batches:
        replay.extend({"n": np.arange(total, total + size)})
        reference.extend(range(total, total + size))
        total += size
        state, replay = replay.get_state(), Replay(capacity)
        replay.set_state(state)
        assert sorted(replay.sample(len(replay), RNG)["n"]) == list(reference)


def test_samples_are_uniform():
    replay = Replay(10)
    replay.extend({"n": np.arange(13)})
    counts = np.bincount(np.concatenate([replay.sample(4, RNG)["n"] for _ in range(5000)]))
    assert counts / 5000 == pytest.approx([0] * 3 + [0.4] * 10, abs=0.03)


def transitions(seat, moves, **changes):
    game = ConnectFour()
    pending, found = SeatMoves(1, Encoder(game, None), 1, 0.9, seat=seat, **changes), []
    for n, move in enumerate(moves):
        before, after = played(game, moves[:n]), played(game, moves[: n + 1])
        closed = pending.advance(before, np.array([int(move) - 1]), after.rewards, after, NO, NO)
        found += [dict(zip(closed, values, strict=True)) for values in zip(*closed.values(), strict=True)]
    return found


def test_the_end_of_a_game_closes_both_last_moves_and_the_loser_gets_minus_one():
    winner, loser = transitions(0, "1212131"), transitions(1, "1212131")
    assert [(t["action"], t["reward"]) for t in winner] == [(0, 0), (0, 0), (0, 0), (0, 1)]
    assert [(t["action"], t["reward"]) for t in loser] == [(1, 0), (1, 0), (2, -1)]
    assert [t["discount"] for t in loser] == pytest.approx([0.9, 0.9, 0])
    assert np.array_equal(loser[0]["board"], played(ConnectFour(), "1").board[0])
    assert np.array_equal(loser[0]["next_board"], played(ConnectFour(), "121").board[0])


def test_a_setting_bootstraps_finished_games_as_the_published_code_does():
    assert transitions(1, "1212131", bootstrap_terminal=True)[-1]["discount"] == pytest.approx(0.9)


def test_a_full_column_is_not_allowed_in_the_next_state():
    assert transitions(0, "111111")[-1]["next_allowed"].tolist() == [False] + [True] * 6


def test_n_step_returns_on_paper_across_a_games_end():
    """Rewards 1, 2, 4, 8 and the end; then a new game pays 16, 32, 64. γ = 0.5 and n = 3."""
    pending = SeatMoves(1, ENCODER, 3, 0.5)

    def state(n, done=False):
        return State(np.array([[n]]), np.array([0]), np.array([[not done]]), np.zeros((1, 1)), np.array([done]))

    found = set()
    for n in range(7):
        closed = pending.advance(state(n), np.array([0]), np.array([[2.0**n]]), state(n + 1, done=n == 3), NO, NO)
        found |= set(
            zip(closed["board"][:, 0], closed["reward"], closed["discount"], closed["next_board"][:, 0], strict=True)
        )
    assert found == {(0, 3, 0.125, 3), (1, 6, 0, 4), (2, 8, 0, 4), (3, 8, 0, 4), (4, 48, 0.125, 7)}


def scripted(moves, seats, paid, end, explored=()):
    """Position n is seat `seats[n]`'s, and its move pays the first seat `paid[n]`. A set of (from, reward, γ, to)."""

    def state(n):
        over = np.array([n == len(paid)])
        done, cut, first = over & (end == "done"), over & (end == "cut"), paid[n - 1]
        return State(
            np.array([[n]]), np.array([seats[n]]), ~done[:, None], np.array([[first, -first]]), done, None, cut
        )

    found = set()
    for n in range(len(paid)):
        closed = moves.advance(
            state(n), np.array([0]), state(n + 1).rewards, state(n + 1), np.array([n in explored]), NO
        )
        fields = closed["board"][:, 0], closed["reward"], closed["discount"], closed["next_board"][:, 0]
        found |= set(zip(*fields, strict=True))
    assert not moves.get_state()["open"].any()
    return found


HALF = {"n_step": 2, "gamma": 0.5}


@pytest.mark.parametrize("stops", [(), (1,)])
def test_with_one_player_returns_stop_at_the_same_moves_with_or_without_both_seats(stops):
    by_seat, for_all = (
        scripted(kind(1, ENCODER, **HALF), [0] * 4, [1, 2, 4], "done", stops) for kind in (SeatMoves, AllMoves)
    )
    assert by_seat == for_all
    assert ((0, 1, 0.5, 1) if stops else (0, 2, 0.25, 2)) in by_seat


SEATS, PAID = [0, 0, 1, 0, 1], [8, 4, -16, 2]


def test_one_network_for_both_seats_on_paper_with_a_repeated_turn_and_rewards_on_the_way():
    first_two = {(0, 8 + 4 / 2, -0.25, 2), (1, 4 - 16 / 2, 0.25, 3)}
    assert scripted(AllMoves(1, ENCODER, **HALF), SEATS, PAID, "done") == {
        *first_two,
        (2, 16 - 2 / 2, 0, 4),
        (3, 2, 0, 4),
    }
    assert scripted(AllMoves(1, ENCODER, **HALF), SEATS, PAID, "cut") == {*first_two, (2, 15, 0.25, 4), (3, 2, -0.5, 4)}


def test_a_return_stops_short_of_a_random_move():
    found = scripted(AllMoves(1, ENCODER, **HALF), SEATS, PAID, "done", explored=[2])
    assert found == {(0, 10, -0.25, 2), (1, 4, -0.5, 2), (2, 15, 0, 4), (3, 2, 0, 4)}


def test_a_game_cut_short_bootstraps_both_seats_open_moves():
    """It is cut at the second seat's turn, which that seat values at 32."""
    first, second = SeatMoves(1, ENCODER, **HALF), SeatMoves(1, ENCODER, seat=1, **HALF)
    first.rival = lambda state: np.full((len(state), 1), 32.0)
    assert scripted(second, SEATS, PAID, "cut") == {(2, 16 - 2, 0.5, 4)}
    wanted = {(0, 8 + (4 - 16) / 2, 0.25, 3), (1, 4 - 16 + 2 / 2 - 32 / 4, 0, 4), (3, 2 - 32 / 2, 0, 4)}
    assert scripted(first, SEATS, PAID, "cut") == wanted


def test_an_augmented_move_leads_to_the_image_of_the_same_board():
    game = Twenty48()
    boards = random_states(game, 64).board
    batch = {"board": boards.copy(), "action": (actions := RNG.integers(4, size=64)).copy()}
    augment(batch, Encoder(game, None))
    slid = game.afterstates(boards)[0][np.arange(64), actions]
    for n, symmetry in enumerate(game.symmetries):
        slid[n::8] = symmetry.image(slid[n::8])
    assert np.array_equal(game.afterstates(batch["board"])[0][np.arange(64), batch["action"]], slid)
    assert (batch["action"] != actions).sum() > 32


def test_priorities_and_importance_weights_on_paper():
    """Errors 1, 4 and 16 at α = 0.5 give priorities 1, 2 and 4. β starts at 0.5, and is 0.75 after 3 of 6 records."""
    replay = PrioritisedReplay(5, 0.5, 0.5, 6)
    replay.extend({"n": np.arange(3)})
    replay.report(4.0 ** replay.sample(3, RNG)["n"] - 0.001)
    batch = replay.sample(700, RNG)
    assert np.bincount(batch["n"]).tolist() == [100, 200, 400]
    assert batch["weight"] == pytest.approx((2.0 ** batch["n"]) ** -0.75)

    replay.extend({"n": np.arange(3, 6)})  # they get the highest priority, and the last takes the first's place
    restored = PrioritisedReplay(5, 0.5, 0.5, 6)
    restored.set_state(replay.get_state())
    batch = restored.sample(180, RNG)
    assert np.bincount(batch["n"]).tolist() == [0, 20, 40, 40, 40, 40]
    assert batch["weight"] == pytest.approx(np.where(batch["n"] == 1, 1, 0.5))


def test_a_prioritised_replay_of_one_record():
    replay = PrioritisedReplay(1, 1, 1, 0)
    replay.extend({"n": np.arange(3)})
    assert replay.sample(2, RNG)["n"].tolist() == [2, 2]


def test_a_random_move_is_held_for_a_heavy_tailed_number_of_turns_but_only_while_it_is_legal():
    count = 20_000
    holder, legal, never = HeldMoves(count, 3), np.ones((count, 3), bool), np.zeros(count, bool)

    def choose(at_random):
        return holder.hold(RNG.integers(3, size=count), at_random, legal, RNG)

    first, explored = choose(RNG.random(count) < 0.5)
    legal[:100, 2] = False
    second, held = choose(never)
    assert held.sum() / explored.sum() == pytest.approx(1 - 6 / np.pi**2, abs=0.02)  # P(n > 1) of a zeta distribution
    assert np.array_equal(second[held], first[held]) and not (held & (second == 2))[:100].any()
    choose(never)
    assert not choose(never)[1].any()


def openings_of(openings, games, count):
    """For `count` games in each place, each of 50 moves: the seat that opened at random, and its last random move."""
    found = set()
    for _ in range(count):
        last = np.full(games, -1)
        for move in range(50):
            state = SimpleNamespace(to_move=np.full(games, move % 2), over=np.full(games, move == 49))
            last[openings.in_opening(state)] = move
            openings.advance(state)
        found |= set(last.tolist())
    return found


@pytest.mark.parametrize(("games", "longest"), [(10, 4), (10, 12), (10, 40), (1, 3), (6, 5), (256, 12)])
def test_openings_of_every_length_are_played_however_few_the_games(games, longest):
    assert openings_of(RandomOpenings(games, 2, longest), games, 10) == set(range(-1, longest))


def test_a_run_stored_before_openings_rotated_keeps_the_ones_that_it_had():
    openings = RandomOpenings(10, 2, 40)
    stored = {"lengths": np.zeros(10, np.int32)}
    migrate._update_dqn(stored, step=0, games=10, load=None)
    openings.set_state(stored)
    assert openings_of(openings, 10, 3) == set(range(-1, 4))
    assert not openings.get_state()["rotates"]


def test_place_zero_of_a_replay_is_its_oldest_record():
    replay = Replay(5)
    replay.extend({"n": np.arange(13)})
    assert replay.at(np.array([0, 4, 1]))["n"].tolist() == [8, 12, 9]


def new_run(name, **changes):
    config = small_config(name, **changes)
    return Run(config, checked_game(config, None))


def advance(run, steps):
    train(run.play, steps, run.config.threads, [], lambda: False)


def test_no_learning_in_warm_up_then_an_update_and_a_notch_of_epsilon_per_move():
    run = new_run("classic", learner__epsilon_updates=19)
    advance(run, 60)
    assert [(agent.progress.updates, agent.epsilon) for agent in run.play.learners] == [(0, 1), (0, 1)]
    advance(run, 80)
    assert [agent.progress.updates for agent in run.play.learners] == [10, 10]
    assert run.play.learners[0].epsilon == pytest.approx(1 - 10 * 0.05)
    advance(run, 200)
    assert (run.play.updates, run.play.learners[1].epsilon) == (140, 0.05)


def test_a_seat_does_not_learn_from_the_other_seats_random_opening():
    """Of six games, the first seat opens at random in the third and fifth, the second seat in the sixth."""
    run = new_run("tabular", parallel_games=6, learner__opening_moves=2, learner__epsilon_initial=0.05)
    for _ in range(3):
        run.play.move()
    assert [len(agent.replay) for agent in run.play.learners] == [5, 6]


def test_training_one_agent_leaves_the_other_untouched():
    run = new_run("classic", learner__learning_starts=0)
    for _ in range(6):
        run.play.move()
    first, second = run.play.learners
    before = first.q.get_state(), second.q.get_state()
    first.learn(run.play.step)
    assert first.q.get_state() != before[0]
    assert (second.q.get_state(), second.epsilon) == (before[1], 1)


def test_the_2048_target_network_is_copied_every_ten_updates():
    run = new_run("classic-2048", learner__moves_per_update=8, parallel_games=8, learner__learning_starts=64)
    q, copied_at = run.play.learners[0].q, []
    while run.play.updates < 21:
        advance(run, run.play.step + 8)
        target = q.session.run(q.target_model.variables)
        if run.play.updates and all(np.array_equal(target[name], array) for name, array in q.weights.items()):
            copied_at.append(run.play.updates)
    assert copied_at == [10, 20]


@pytest.mark.parametrize(("name", "plays_them"), [("classic-2048", True), ("transfer", False)])
def test_only_2048s_classic_plays_useless_moves(name, plays_them):
    run = new_run(name, learner__learning_starts=10**6)
    advance(run, 1280)
    replay = run.play.learners[0].replay
    assert (replay.sample(len(replay), RNG)["reward"] == -5).any() == plays_them


def test_a_table_update_on_paper_with_a_repeated_entry():
    game = Twenty48(2)
    table, boards = QTable(game), game.parse([[[2, 0], [0, 2]], [[4, 0], [2, 0]]]).board

    def update(board, actions, rewards, next_board):
        count = len(actions)
        batch = {"action": np.array(actions), "reward": np.array(rewards), "discount": np.full(count, 0.5)}
        batch |= {"board": boards[[board] * count], "next_board": boards[[next_board] * count]}
        table.update({**batch, "next_allowed": np.tile([True, True, True, False], (count, 1))}, 0.5)

    update(1, [1, 3], [8, 100], 0)
    update(0, [2, 2], [1, 3], 1)  # the mean reward is 2, and the best allowed next value is 4
    assert table.outputs(boards).tolist() == [[0, 0, 0.5 * (2 + 0.5 * 4), 0], [0, 4, 0, 50]]
