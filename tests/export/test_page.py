"""What the two web pages share, and Connect Four's page."""

import re
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.export import standalone, web_page
from dqn_games.export.formats import export
from dqn_games.games.moves import joined
from dqn_games.networks.backends import numpy_ops
from dqn_games.players.search.tree import Constants, tree_search
from tests.export.every_step import every_step
from tests.export.keys import ENTER, LEFT, RIGHT, TAB
from tests.support import played, small_flags

slow = pytest.mark.slow
NAME = '</script><img src=x onerror="document.title=1"> $tree <!-- é'


@pytest.fixture(scope="module")
def agent():
    return replace(dqn_games.load_agent("pretrained"), name=NAME)


@pytest.fixture(scope="module")
def page(agent, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page #1.html"
    export(agent, "html", path)
    return path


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


def ask(tab, games, budget=0):
    """The agent's answers about the position after each list of columns, with no limit on its time."""
    each = "(moves) => ask(Position.after(about.configuration, moves), arguments[1], Infinity)"
    return tab.run(f"return Promise.all(arguments[0].map({each}))", games, budget)


def moves(tab):
    return tab.run("return game.position.text")


def figures(tab):
    """Each bar's figure: a number, a word, or an empty text."""
    return [float(text.replace("−", "-")) if "." in text else text for text in tab.texts(".figure")]


def gaps_between_figures(tab):
    """Measure between the letters of any two figures on one line. They may spill out of their elements."""
    script = """return [...document.querySelectorAll(".figure")].map((figure) => {
        const range = new Range();
        range.selectNodeContents(figure);
        return range.getBoundingClientRect().toJSON();
    })"""
    pairs = combinations(tab.run(script), 2)
    return [right["left"] - left["right"] for left, right in pairs if abs(left["top"] - right["top"]) < 11]


def q_after(agent, columns):
    return agent.q_values(played(agent.game, columns).board)[0]


@pytest.mark.parametrize("name", ["pretrained", "pretrained:pixels"])
def test_a_shipped_agents_page_is_under_3_mb(cli, name):
    assert cli("dqn-export", name, "--format", "html", "-o", "a.html").code == 0
    assert Path("a.html").stat().st_size < 3e6


def test_the_page_holds_a_name_as_text_and_no_absolute_path(agent, page):
    assert "<img" not in page.read_text(encoding="utf-8")
    export(replace(agent, name=str(Path("private/run").absolute())), "html", Path("a.html"))
    assert "private" not in Path("a.html").read_text(encoding="utf-8")


def test_without_scripts_the_page_says_that_an_iphone_needs_a_web_address(page):
    fallback = re.search(r'<span id="detail">(.*?)</span>', page.read_text(encoding="utf-8"), re.DOTALL)[1]
    assert "iPhone" in fallback and "web address" in fallback


def test_a_page_is_refused_for_another_file_type_or_a_baseline(cli):
    cli("dqn-export", "pretrained", "--format", "html", "-o", "a.py").refused(".html")
    cli("dqn-export", "negamax:2", "--format", "html", "-o", "a.html").refused("no weights")
    assert not list(Path().iterdir())


@slow
def test_javascript_and_numpy_agree_on_every_kind_of_step(tab):
    net, weights, x = every_step()
    backend = Path(web_page.__file__).with_name("page").joinpath("backend.js").read_text(encoding="utf-8")
    script = """const [tree, numbers, inputs] = arguments;
        return unpack(tree, numbers).then(({steps, weights}) => compile(steps, weights, [7, 6]))
            .then((run) => inputs.map((input) => [...run(input.flat())]))"""
    tab.driver.get("about:blank")
    results = tab.run(backend + script, *standalone.packed({"steps": net.steps, "weights": weights}), x.tolist())
    expected = numpy_ops.run(net.steps, numpy_ops.OPS, weights, x)
    assert np.reshape(results, expected.shape) == pytest.approx(expected, abs=1e-5)
    assert set(tab.run(backend + "return Object.keys(OPS)")) == set(numpy_ops.OPS)


@slow
@pytest.mark.parametrize("name", ["pretrained", "pretrained:pixels", "pretrained:classic"])
def test_q_values_match_and_a_pixel_agents_input_is_beside_the_board(tab, name):
    agent = dqn_games.load_agent(name)
    export(agent, "html", Path("a.html"))
    games, state = random_games(agent.game, 60)
    tab.open("a.html", "moves=4435", 500, 700)
    q = np.array([answer["q"] for answer in ask(tab, games)])
    assert q == pytest.approx(agent.q_values(state.board), abs=1e-3)
    assert tab.find("#sight").is_displayed() == agent.config.network.sees_pixels
    if agent.config.network.sees_pixels:
        shown = tab.run("return [...byId('pixels').getContext('2d').getImageData(0, 0, 60, 60).data]")[::4]
        assert shown == agent.q_functions[0].encoder.encode(played(agent.game, "443").board).ravel().tolist()
        tab.assert_in_view("#pixels, #board")


@slow
def test_the_search_is_that_of_the_package(tab, agent, page):
    games, state = random_games(agent.game, 40)
    tab.open(page)
    answers = ask(tab, games, budget=30)
    below = partial(agent.values, averaged=False)
    found = tree_search(agent.game, agent.values, state, 30, Constants(walks=1, walk_share=0), below=below)
    proofs = found.proofs[np.arange(len(state)), found.best]
    assert np.isfinite(proofs).any() and np.isnan(proofs).any()
    np.testing.assert_array_equal(np.array([answer["proof"] for answer in answers], float), proofs)
    # Rounding may break a tie, as on a symmetric board, the other way.
    pairs = zip(answers, found.best, found.visits, state.legal, strict=True)
    assert np.mean([(a["best"], a["visits"]) == (best, list(v[legal])) for a, best, v, legal in pairs]) >= 0.9


@slow
@pytest.mark.parametrize(("seat", "width", "hand"), [(1, 1280, "mouse"), (2, 390, "touch"), (2, 1280, "keyboard")])
def test_a_whole_game_follows_the_rules_and_nothing_leaves_the_page(tab, agent, page, seat, width, hand):
    tab.requests()
    tab.open(page, f"seat={seat}&level=hard", width)
    play = {"mouse": lambda n: tab.click(column(n)), "touch": lambda n: tab.tap(column(n)), "keyboard": tab.press}[hand]
    rng, so_far = np.random.default_rng(seat), moves(tab)
    while not (state := played(agent.game, so_far)).done[0]:
        assert (tab.text("#headline"), state.to_move[0]) == ("Your move", seat - 1)
        play(move := str(1 + rng.choice(np.flatnonzero(state.legal[0]))))
        before, so_far = so_far + move, tab.text("#moves")
        assert so_far[:-1] == before
        q, legal = q_after(agent, before), played(agent.game, before).legal[0]
        assert q[int(so_far[-1]) - 1] == pytest.approx(q[legal].max(), abs=1e-4)
    assert state.rewards[0, seat - 1] == -1 and tab.text("#headline") == "The agent wins"
    assert f"moves={so_far}&seat={seat}" in tab.driver.current_url
    assert len(tab.boxes(".winning")) >= 4
    assert tab.text("#name") == NAME and NAME in tab.driver.title
    assert tab.requests() <= {page.as_uri()}


@slow
def test_a_double_click_plays_one_disc(tab, page):
    tab.open(page, "level=hard")
    for turn, pause in enumerate([0, 0.15, 0.3], 1):
        tab.double_click(column(2 * turn), pause)
        assert len(moves(tab)) == 2 * turn


@slow
def test_a_double_tap_or_a_held_enter_plays_one_disc(tab, page):
    tab.open(page, "level=hard", 390)
    tab.tap(column(1), times=2)
    assert len(moves(tab)) == 2
    tab.press(RIGHT)
    for repeat in (False, True, True):
        key = {"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13, "autoRepeat": repeat}
        tab.driver.execute_cdp_cmd("Input.dispatchKeyEvent", key)
        tab.settle()
    assert len(moves(tab)) == 4


@slow
def test_choosing_the_other_side_after_a_loss_is_a_rematch(tab, page):
    tab.open(page, "moves=1717171&seat=2")
    tab.choose("seat", 1)
    assert (moves(tab), tab.text("#headline")) == ("", "Your move")
    tab.click("#undo")
    assert (moves(tab), tab.text("#headline"), tab.setting("seat")) == ("1717171", "The agent wins", "2")


@slow
def test_choosing_the_other_side_in_mid_game_swaps_sides(tab, page):
    tab.open(page, "moves=1717")
    tab.choose("seat", 2)
    assert len(so_far := moves(tab)) == 5 and "swapped sides" in tab.text("#detail")
    tab.reload()
    assert (moves(tab), tab.text("#headline")) == (so_far, "Your move")


@slow
def test_undo_brings_back_a_game_that_a_new_one_replaced(tab, page):
    tab.open(page, "moves=44352&seat=2&level=hard")
    for restart in (lambda: tab.press("n"), lambda: tab.double_click("#restart"), lambda: tab.go("seat=2")):
        restart()
        assert len(moves(tab)) == 1
        tab.press("u")
        assert moves(tab) == "44352"
    tab.click("#restart")
    tab.press("4")
    so_far = moves(tab)
    tab.press(ENTER)
    assert len(so_far) == 3 and moves(tab).startswith(so_far)


@slow
def test_a_move_that_cannot_be_made_gets_a_message_that_is_spoken_each_time(tab, page):
    tab.open(page, "moves=444444")
    tab.click(column(4))
    first = tab.text("[role=status] #detail")
    tab.press("4")
    assert "Column 4 is full" in first and first != tab.text("#detail") and first == tab.text("#detail").strip()
    tab.press("9")
    assert (tab.text("#detail"), moves(tab)) == ("There is no column 9.", "444444")


@slow
def test_the_arrows_leave_a_clicked_setting_alone_but_change_one_that_tab_reached(tab, page):
    tab.open(page)
    for turn, (name, value) in enumerate([("level", "hard"), ("seat", "1"), ("bars", "you")], 1):
        tab.choose(name, value)
        tab.press(LEFT + RIGHT + ENTER)
        assert (tab.setting(name), len(moves(tab)), moves(tab)[-2]) == (value, 2 * turn, "5")
    tab.run("byId('restart').focus()")
    tab.press(TAB + LEFT)
    assert tab.setting("level") == "medium"


@slow
@pytest.mark.parametrize(("so_far", "wins"), [("732133557722644142", None), ("171717", 1)])
def test_a_hint_agrees_with_its_bars_and_does_not_look_like_the_cursor(tab, page, so_far, wins):
    tab.open(page, f"moves={so_far}&seat=1")
    tab.run("const asking = askAgent; askAgent = (q) => asking({...q, seconds: 99})")  # a busy machine proves it too
    tab.press("h" + LEFT)
    best = int(re.fullmatch(r"Play column (\d): it wins .*", tab.text("#detail"))[1])
    assert best == (wins or best) and figures(tab)[best - 1] == tab.text(".marked .figure") == "win"
    assert tab.text("#caption").startswith("Hint: your chances")
    assert tab.run("return getComputedStyle(document.querySelector('.hinted .ghost'), '::after').content") == '"★"'
    tab.press("u")
    assert tab.setting("bars") == "agent" and not tab.boxes(".hinted")


@slow
def test_a_random_move_is_announced_and_the_star_stays_on_the_best(tab, agent, page):
    tab.open(page, "level=medium")
    tab.run("Math.random = () => 0")
    tab.press("4")
    assert moves(tab) == "41" and "column 1 at random" in tab.text("#detail")
    assert tab.text(".marked .unseen") == f"Column {q_after(agent, '4').argmax() + 1}, the best: "
    tab.run("Math.random = () => 0.99")
    tab.press("4")
    assert "random" not in tab.text("#detail")


@slow
def test_the_bars_keep_to_the_side_that_is_set_and_the_setting_outlives_a_reload(tab, agent, page):
    tab.open(page)
    assert tab.text("#caption").startswith("The agent's chances") and figures(tab) == [""] * 7
    for address, whose, rated in [
        ("moves=4435", "The agent's", "443"),
        ("moves=1717171&seat=1", "The agent's", "17171"),
        ("moves=4435&bars=you", "Your", "4435"),
        ("moves=1717171&seat=2&bars=you", "Your", "17171"),
    ]:
        tab.go(address)
        assert tab.text("#caption").startswith(f"{whose} chances")
        assert figures(tab) == pytest.approx(q_after(agent, rated).tolist(), abs=0.006)
    tab.choose("bars", "off")
    tab.reload()
    assert tab.setting("bars") == "off" and not tab.find("#bars").is_displayed()


@slow
def test_while_the_agent_thinks_the_bars_are_empty_and_undo_drops_its_answer(tab, page):
    tab.open(page, "moves=44&level=max")
    script = """actions.play(3);
        const seen = () => [byId("headline").textContent, byId("bars").textContent, actions.undo()];
        return new Promise((done) => setTimeout(() => done(seen())))"""
    assert tab.run(script)[:2] == ["Thinking…", ""]
    tab.settle()
    assert (moves(tab), tab.text("#headline")) == ("44", "Your move")


@slow
def test_an_address_is_understood_or_named(tab, page):
    tab.open(page, "?moves=4435&level=easy&utm_source=mail")
    assert (moves(tab), tab.setting("level"), tab.text("#detail")) == ("4435", "easy", "The agent played column 5.")
    for address in ("4435", "move=4435", "MOVES=4, 4 3,5&"):
        tab.go(address)
        assert (moves(tab), tab.text("#detail")) == ("4435", "The agent played column 5.")
    tab.go("moves=4&level=Hard&seat=second")
    assert (moves(tab), tab.setting("level"), tab.setting("seat")) == ("4", "hard", "2")
    for address, word in [("mvoes=44", "mvoes"), ("level=constructor", "constructor"), ("seat=9", "9"), ("<b>", "<b>")]:
        tab.go(address)
        assert f"“{word}”" in tab.text("#detail")
        assert tab.run("return decodeURIComponent(location.hash)") == f"#{address}"


@slow
def test_a_bad_move_in_the_address_stops_the_game_there(tab, page):
    tab.open(page)
    for address, kept, why in [("17171717", "1717171", "over"), ("48", "4", "no such"), ("4444444", "444444", "full")]:
        tab.go(f"moves={address}&seat={2 - len(kept) % 2}")
        assert moves(tab) == kept and f"Move {len(address)} " in tab.text("#detail") and why in tab.text("#detail")
    tab.click("#resume")
    assert len(moves(tab)) == 7


@slow
@pytest.mark.parametrize("size", [(750, 342), (568, 320), (850, 700), (640, 400), (1280, 800), (390, 664), (320, 568)])
def test_the_whole_board_is_in_view_and_stays_put_and_controls_are_apart(tab, page, size):
    """640x400 is a laptop's window at 200% zoom."""
    tab.open(page, "moves=44", *size)
    board = tab.boxes("#board")
    tab.go("moves=12233434464&seat=1")
    assert tab.boxes("#board") == board
    tab.assert_in_view("#board, #status, #actions button")
    tab.assert_apart("#board, #caption, #card, h1, #rule, #actions button, label span, legend")
    tab.assert_apart(".figure")


@slow
def test_an_undo_and_the_winning_line_are_put_in_words(tab, page):
    tab.open(page)
    for address, line in [
        ("1717171", "up column 1, rows 1 to 4"),
        ("2233445", "along row 1, columns 2 to 5"),
        ("12233434464", "diagonal, from column 1, row 1 to column 4, row 4"),
    ]:
        tab.go(f"moves={address}&seat=1")
        assert tab.text("#headline") == "You win!" and line in tab.text("[role=status]")
    tab.press("u")
    assert tab.text("#detail") == "Undo took back your disc in column 4."
    tab.press("u")
    assert (tab.text("#detail"), moves(tab)) == (
        "Undo took back your disc in column 4, and the agent's in column 6.",
        "12233434",
    )


@slow
def test_another_board_has_its_own_rules_in_the_first_view_and_readable_figures(cli, tab):
    cli("dqn-train", *small_flags("strong", "game.rows=8", "game.columns=11", "game.connect=5"), "--run", "run")
    agent = dqn_games.load_agent("run")
    export(agent, "html", Path("a.html"))
    games, state = random_games(agent.game, 100)
    tab.open("a.html", "moves=11,1,10,1,9,1,8,2", 568, 320)
    q = np.array([answer["q"] for answer in ask(tab, games)])
    assert q == pytest.approx(agent.q_values(state.board), abs=1e-3)
    legal = tab.run("return arguments[0].map((moves) => Position.after(about.configuration, moves).legal)", games)
    assert legal == [np.flatnonzero(row).tolist() for row in state.legal]
    assert tab.text("#rule") == "Line up 5 discs to win."
    tab.assert_in_view("#rule, #board")
    tab.assert_apart(".figure")
    assert tab.run("return parseFloat(getComputedStyle(document.querySelector('.figure')).fontSize)") >= 11
    tab.click(column(7))
    assert (moves(tab), tab.text("#headline")) == ("11,1,10,1,9,1,8,2,7", "You win!")
    tab.run("view.thoughts('', game.position.earlier(1), {values: Array(11).fill(-0.88), proofs: [0, 0], best: 3})")
    for size in [(750, 342), (844, 390), (390, 664), (430, 740), (320, 568), (850, 700), (1280, 800)]:
        tab.resize(*size)
        assert min(gaps_between_figures(tab)) >= 3, size


@slow
def test_undo_takes_back_a_swap_of_sides_in_its_turn(tab, page):
    tab.open(page, "moves=1726&level=hard")
    tab.choose("seat", 2)
    swapped = moves(tab)
    tab.press("7")
    tab.press("n")
    tab.press("uu")
    assert (moves(tab), tab.setting("seat")) == (swapped, "2")
    tab.press("u")
    assert (moves(tab), tab.setting("seat"), tab.text("#detail")) == ("1726", "1", "Undo swapped the sides back.")
    tab.press("u")
    assert (moves(tab), tab.setting("seat")) == ("17", "1")


@slow
def test_each_level_is_explained_without_reading_the_others(tab, page):
    tab.open(page, "", 568, 320)
    settings = tab.boxes("#settings")[0]
    for level, meaning in [
        ("easy", "45% random moves"),
        ("hard", "no random moves"),
        ("max", "no random moves, looks ahead"),
    ]:
        tab.choose("level", level)
        assert tab.text("#meaning") == meaning
        assert tab.boxes("#settings")[0]["height"] == settings["height"]


@slow
def test_a_pixel_agents_page_shows_long_messages_whole_and_explains_its_picture(tab):
    export(dqn_games.load_agent("pretrained:pixels"), "html", Path("a.html"))
    tab.open("a.html")
    for size in [(750, 342), (568, 320), (320, 568)]:
        tab.resize(*size)
        for address in ("moves=12233434464&seat=1", "moves=48&level=top&bars=all"):
            tab.go(address)
            tab.assert_message_is_whole()
    assert "sees only this small picture" in tab.find("#card").text and "gray pixels" in tab.find("footer").text


@slow
def test_a_double_click_on_undo_takes_back_one_move(tab, page):
    tab.open(page, "moves=443355")
    tab.double_click("#undo")
    assert moves(tab) == "4433"


@slow
def test_a_hint_leaves_the_choice_of_bars_alone(tab, page):
    tab.open(page, "moves=44")
    tab.click("#hint")
    assert tab.setting("bars") == "agent"  # were it to show You, a click on You would change nothing
    tab.choose("bars", "you")
    tab.click("#hint")
    tab.press("4")
    tab.reload()
    assert tab.setting("bars") == "you" and tab.text("#caption").startswith("Your chances")


@slow
def test_no_word_of_a_bad_address_stays_once_the_visitor_goes_on(tab, page):
    tab.open(page)
    for address, go_on in [
        ("moves=48", lambda: tab.choose("level", "hard")),
        ("moves=4444444", lambda: tab.press("4")),
        ("moves=48&seat=1", lambda: tab.click("#resume")),
        ("moves=4&seat=1&level=top", lambda: tab.press("1")),
    ]:
        tab.go(address)
        assert "address" in tab.text("#detail")
        go_on()
        assert tab.text("#headline") == "Your move" and "address" not in tab.text("#detail")
