import contextlib
import json
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dqn_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.slides import TILES
from dqn_games.players.names import open_player
from dqn_games.support.errors import InputError
from dqn_games.support.files import PRETRAINED
from tests.support import SMALL, played, random_states, small_flags

GAME = ConnectFour()


@pytest.mark.parametrize("name", SMALL)
def test_every_preset_trains_loads_evaluates_and_plays(cli, name):
    assert cli("dqn-train", *small_flags(name), "--run", "run").code == 0
    agent = dqn_games.load_agent("run")
    state = random_states(agent.game, 9)
    boards = TILES[state.board] if agent.game.name == "2048" else state.board
    q = agent.q_values(boards.tolist())
    assert q.shape == state.legal.shape and np.isfinite(q).all()
    assert np.array_equal(agent.act(boards), np.where(state.legal, q, -np.inf).argmax(axis=1))
    assert state.legal[np.arange(9), dqn_games.load_agent("run", search=40).act(boards)].all()
    assert agent.act(boards[:0]).shape == (0,)
    assert json.loads(cli("dqn-eval", "run", "--games", 2, "--opponent", "random", "--json").out)["steps"] > 0
    result = cli("dqn-play", "--mode", "use", "--agent", "run", "--seed", 0)
    assert result.code == 0 and re.match(r"Game 1: (run (won|scored)|A draw)", result.out)


def board_with(*cells):
    board = np.zeros((1, 6, 7), int)
    for row, column, disc in cells:
        board[0, row, column] = disc
    return board


@pytest.fixture(scope="module")
def strongest():
    return dqn_games.load_agent("pretrained")


@pytest.mark.parametrize(
    ("boards", "cause"),
    [
        (np.zeros((6, 7)), "shape"),
        (np.zeros((1, 7, 6)), "shape"),
        (board_with((5, 0, 3)), "from 0 to 2"),
        (board_with((5, 0, 257)), "from 0 to 2"),
        (board_with((0, 0, 1)), "floats"),
        (board_with((5, 0, 2)), "as many discs"),
        (np.full((1, 6, 7), 0.5), "whole numbers"),
        (np.full((1, 6, 7), np.nan), "whole numbers"),
        (np.full((1, 6, 7), "0"), "whole numbers"),
        (played(GAME, "1212121").board, "finished"),
    ],
)
def test_a_malformed_or_finished_board_raises_value_error(strongest, boards, cause):
    with pytest.raises(ValueError, match=cause):
        strongest.act(boards)


def test_mirror_averaging_is_part_of_q_values(strongest):
    boards = random_states(GAME, 20).board
    assert strongest.q_values(boards[:, :, ::-1])[:, ::-1] == pytest.approx(strongest.q_values(boards), abs=1e-5)


def test_each_seat_of_classic_answers_with_its_own_network():
    agent = dqn_games.load_agent("pretrained:classic")
    boards = np.concatenate([played(GAME, "44").board, played(GAME, "4").board])
    expected = [agent.q_functions[seat].outputs(boards)[seat] for seat in (0, 1)]
    assert agent.q_values(boards) == pytest.approx(np.array(expected), abs=1e-5)


def test_the_shipped_agents_open_and_share_40_megabytes():
    assert sum(path.stat().st_size for path in PRETRAINED.rglob("*") if path.is_file()) < 40e6
    for folder in PRETRAINED.iterdir():
        if folder.name.startswith("gym-ALE-"):  # it needs the atari extra, so a slow test opens it
            continue
        game, preset = folder.name.split("-")
        agent, card = dqn_games.load_agent(f"pretrained:{preset}", game), json.loads((folder / "card.json").read_text())
        assert agent.trained
        assert (agent.game.name, agent.config.preset, agent.steps) == (game, preset, card["steps"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.lists(st.sampled_from(["negamax", "random", "corner", ":", "best", "pretrained:x", "4", "~", "/"]) | st.text())
)
def test_any_agent_name_gives_a_player_or_a_clear_error(pieces):
    with contextlib.suppress(InputError):
        assert hasattr(open_player("".join(pieces)), "choose")
