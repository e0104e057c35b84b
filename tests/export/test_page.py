import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.export import standalone
from dqn_games.export.formats import export
from dqn_games.games.moves import joined
from dqn_games.networks.backends import numpy_ops
from dqn_games.search.tree import Constants, tree_search
from tests.export.every_step import every_step
from tests.support import played, small_flags

NAME = '</script><img src=x onerror="document.title=1"> $tree <!-- é'


@pytest.fixture(scope="module")
def tab():
    from tests.export.browser import chromium

    with chromium() as opened:
        yield opened


@pytest.fixture
def agent():
    export(shipped := replace(dqn_games.load_agent("pretrained"), name=NAME), "html", Path("page #1.html"))
    return shipped


def random_games(game, count):
    """Unfinished games of every length: each one's columns, and all their states."""
    rng, games = np.random.default_rng(0), []
    while len(games) < count:
        state, moves = game.start(1, rng), []
        while not state.done[0]:
            games.append((moves, state))
            moves = [*moves, int(rng.choice(np.flatnonzero(state.legal[0])))]
            state = game.step(state, np.array(moves[-1:]), rng)
    columns, states = zip(*games[:count], strict=True)
    return list(columns), joined(states)


def column(number):
    return f".column:nth-child({number})"


@pytest.mark.parametrize("name", ["pretrained", "pretrained:pixels"])
def test_a_shipped_agents_page_is_under_3_mb(cli, name):
    assert cli("dqn-export", name, "--format", "html", "-o", "a.html").code == 0
    assert Path("a.html").stat().st_size < 3e6


def test_the_page_holds_a_name_as_text_and_no_absolute_path(agent):
    assert "<img" not in Path("page #1.html").read_text(encoding="utf-8")
    export(replace(agent, name=str(Path("private/run").absolute())), "html", Path("a.html"))
    assert "private" not in Path("a.html").read_text(encoding="utf-8")


def test_a_page_is_refused_for_another_game_or_file_type(cli):
    cli("dqn-export", "pretrained:classic", "--game", "2048", "--format", "html", "-o", "a.html").refused("not 2048")
    cli("dqn-export", "pretrained", "--format", "html", "-o", "a.py").refused(".html")
    cli("dqn-export", "negamax:2", "--format", "html", "-o", "a.html").refused("no weights")
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_javascript_and_numpy_agree_on_every_kind_of_step(tab):
    net, weights, x = every_step()
    script = Path(standalone.__file__).with_name("page").joinpath("backend.js").read_text(encoding="utf-8")
    script += """const [tree, numbers, inputs] = arguments;
        return unpack(tree, numbers).then(({steps, weights}) => compile(steps, weights, [7, 6]))
            .then((run) => inputs.map((input) => [...run(input.flat())]))"""
    tab.driver.get("about:blank")
    results = tab.run(script, *standalone.packed({"steps": net.steps, "weights": weights}), x.tolist())
    expected = numpy_ops.run(net.steps, numpy_ops.OPS, weights, x)
    assert np.reshape(results, expected.shape) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pretrained", "pretrained:pixels", "pretrained:classic"])
def test_q_values_match_on_200_boards(cli, tab, name):
    cli("dqn-export", name, "--format", "html", "-o", "a.html")
    agent = dqn_games.load_agent(name)
    games, state = random_games(agent.game, 200)
    tab.open("a.html", "moves=4435")
    q = np.array([answer["q"] for answer in tab.ask(games)])
    assert q == pytest.approx(agent.q_values(state.board), abs=1e-3)
    assert tab.find("#sight").is_displayed() == agent.config.network.sees_pixels
    if agent.config.network.sees_pixels:
        shown = tab.run("return [...byId('pixels').getContext('2d').getImageData(0, 0, 60, 60).data]")[::4]
        assert shown == agent.q_functions[0].encoder.encode(played(agent.game, "443").board).ravel().tolist()


@pytest.mark.slow
def test_the_search_is_that_of_the_package(tab, agent):
    games, state = random_games(agent.game, 40)
    tab.open("page #1.html")
    answers = tab.ask(games, budget=30)
    found = tree_search(agent.game, agent.values, state, 30, Constants(walks=1, walk_share=0))
    proofs = found.proofs[np.arange(len(state)), found.best]
    assert np.isfinite(proofs).any() and np.isnan(proofs).any()
    np.testing.assert_array_equal(np.array([answer["proof"] for answer in answers], float), proofs)
    # Rounding may break a tie, as on a symmetric board, the other way.
    pairs = zip(answers, found.best, found.visits, state.legal, strict=True)
    assert np.mean([(a["best"], a["visits"]) == (best, list(v[legal])) for a, best, v, legal in pairs]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("seat", "width", "hand"), [(1, 1280, "mouse"), (2, 390, "touch"), (2, 1280, "keyboard")])
def test_a_whole_game_follows_the_rules_and_nothing_leaves_the_page(tab, agent, seat, width, hand):
    tab.driver.get_log("performance")
    tab.open("page #1.html", f"seat={seat}&level=hard", width)
    play = {"mouse": lambda n: tab.click(column(n)), "touch": lambda n: tab.tap(column(n)), "keyboard": tab.press}[hand]
    rng, moves = np.random.default_rng(seat), tab.run("return game.position.text")
    while not (state := played(agent.game, moves)).done[0]:
        assert (tab.text("#headline"), state.to_move[0]) == ("Your move", seat - 1)
        play(move := str(1 + rng.choice(np.flatnonzero(state.legal[0]))))
        before, moves = moves + move, tab.text("#moves")
        assert moves[:-1] == before
        q = agent.q_values((asked := played(agent.game, before)).board)[0]
        assert q[int(moves[-1]) - 1] == pytest.approx(q[asked.legal[0]].max(), abs=1e-4)
    assert state.rewards[0, seat - 1] == -1 and tab.text("#headline") == "The agent wins"
    assert f"moves={moves}&seat={seat}" in tab.driver.current_url
    assert tab.run("return document.querySelectorAll('.winning').length") >= 4
    assert tab.run("return document.documentElement.scrollWidth") <= width
    assert tab.text("#name") == NAME and NAME in tab.driver.title
    events = [json.loads(entry["message"])["message"] for entry in tab.driver.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith(("blob:", "data:"))} == {Path("page #1.html").absolute().as_uri()}
    assert tab.driver.get_log("browser") == []  # where a request that the page's policy had blocked would show


@pytest.mark.slow
def test_hint_undo_bars_and_the_address(tab, agent):
    tab.open("page #1.html", "moves=1, 7 1,7 1 7")
    tab.press("h")
    assert tab.text("#detail") == "Play column 1: it wins at once."
    figures = [float(tab.text(f".bar:nth-child({n})").split(": ")[1].replace("−", "-")) for n in range(1, 8)]
    assert figures == pytest.approx(agent.q_values(played(agent.game, "171717").board)[0], abs=0.006)
    tab.press("\ue012" * 4 + "\ue007")  # Left from the middle to the first column, then Enter
    assert tab.text("#headline") == "You win!"
    for moves in ("171717", "1717"):
        tab.click("#undo")
        assert tab.text("#moves") == moves
    tab.click("[name=seat][value='2'] + span")
    assert len(moves := tab.text("#moves")) == 5
    tab.driver.refresh()
    tab.settle()
    assert (tab.text("#moves"), tab.text("#headline")) == (moves, "Your move")
    tab.click("#restart")
    tab.click("#undo")
    assert len(tab.text("#moves")) == 1
    for address, kept, why in (("4444444", "444444", "full"), ("48", "4", "no such"), ("17171717", "1717171", "over")):
        tab.open("page #1.html", f"moves={address}&level=constructor&seat=9")
        assert tab.text("#moves") == kept and f"Move {len(address)} " in tab.text("#detail")
        assert why in tab.text("#detail")


@pytest.mark.slow
def test_the_page_responds_while_the_agent_thinks_and_drops_a_late_answer(tab, agent):
    tab.open("page #1.html", "moves=44&level=max")
    script = """actions.play(3);
        return new Promise((done) => setTimeout(() => done([byId("headline").textContent, actions.undo()])))"""
    assert tab.run(script)[0] == "Thinking…"
    tab.settle()
    assert (tab.text("#moves"), tab.text("#headline")) == ("44", "Your move")


@pytest.mark.slow
def test_another_board_has_its_own_rules(cli, tab):
    cli("dqn-train", *small_flags("strong", "game.rows=4", "game.columns=11", "game.connect=3"), "--run", "run")
    cli("dqn-export", "run", "--format", "html", "-o", "a.html")
    agent = dqn_games.load_agent("run")
    games, state = random_games(agent.game, 100)
    tab.open("a.html", "moves=11,1,10,1", width=390)
    assert np.array([answer["q"] for answer in tab.ask(games)]) == pytest.approx(agent.q_values(state.board), abs=1e-3)
    legal = tab.run("return arguments[0].map((moves) => Position.after(about.configuration, moves).legal)", games)
    assert legal == [np.flatnonzero(row).tolist() for row in state.legal]
    tab.click(column(9))
    assert (tab.text("#moves"), tab.text("#headline")) == ("11,1,10,1,9", "You win!")
