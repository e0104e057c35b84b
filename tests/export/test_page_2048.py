"""2048's web page."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.export import web_page
from dqn_games.export.formats import export
from dqn_games.games.moves import joined
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.support.errors import InputError
from tests.export.keys import BACKSPACE, DOWN, ENTER, LEFT, RIGHT, TAB, UP
from tests.support import ROOT, random_states, small_flags

slow = pytest.mark.slow
MOVES = Twenty48.move_labels
BOARD = [2, 4, 8, 16, 0, 0, 128, 32, 0, 2, 2, 512, 0, 0, 0, 4]
ADDRESS = "board=" + ",".join(map(str, BOARD))
LATE = [
    [[16384, 8192, 4096, 1024], [8, 32, 64, 128], [4, 2, 0, 0], [2, 0, 0, 0]],
    [[32768, 16384, 2048, 256], [8, 16, 64, 128], [4, 2, 4, 0], [2, 0, 0, 0]],
    [[65536, 65536, 4, 2], [2, 4, 8, 16], [4, 8, 0, 2], [2, 2, 4, 8]],
]


def stored(name):
    return dqn_games.load_agent(str(ROOT / "tests/stored/format-1" / name))


@pytest.fixture(scope="module")
def agent():
    """Small tuple tables, so that its page opens at once."""
    return stored("strong-2048")


@pytest.fixture(scope="module")
def page(agent, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "2048.html"
    export(agent, "html", path)
    return path


def tiles(tab):
    return [int(text or 0) for text in tab.texts(".tile")]


def state_of(game, cells):
    return game.parse(np.reshape(cells, (1, *game.shape)))


def slid(game, cells, action):
    """The tiles after a move and before chance, and the points."""
    boards, points, _ = game.afterstates(state_of(game, cells).board)
    return game.unparse(game.state_of(boards[:, action])).ravel().tolist(), int(points[0, action])


def assert_moved(game, before, action, after):
    expected, _ = slid(game, before, action)
    changes = [(old, new) for old, new in zip(expected, after, strict=True) if old != new]
    assert changes in ([(0, 2)], [(0, 4)])


def ask(tab, state, budget=0):
    boards = state.board.reshape(len(state), -1).tolist()
    return tab.run("return Promise.all(arguments[0].map((b) => ask(b, arguments[1], Infinity)))", boards, budget)


def assert_values_match(tab, agent, state, searched=6):
    """Its Q-values, and the search's on the last few boards."""
    expected = agent.q_values(agent.game.unparse(state))
    close = {"rel": 1e-5, "abs": 1e-5 * float(np.abs(expected).max())}
    assert np.array([answer["q"] for answer in ask(tab, state)]) == pytest.approx(expected, **close)
    if searched:
        state = state[-searched:]
        found = np.array([answer["values"] for answer in ask(tab, state, 200)], float)
        expected = replace(agent, search=200).searched(state).values
        assert found[state.legal] == pytest.approx(expected[state.legal], **close)


def test_tables_too_large_for_a_page_are_refused(agent, monkeypatch):
    monkeypatch.setattr(web_page, "MAX_NUMBERS", 1000)
    with pytest.raises(InputError, match="a page holds at most 1,000"):
        export(agent, "html", Path("a.html"))
    assert not list(Path().iterdir())


@slow
def test_the_shipped_strong_is_under_15_mb_and_has_its_values(cli, tab):
    assert cli("dqn-export", "pretrained:strong", "--game", "2048", "--format", "html", "-o", "a.html").code == 0
    assert Path("a.html").stat().st_size < 15e6
    agent, rng = dqn_games.load_agent("pretrained:strong", "2048"), np.random.default_rng(0)
    states = [agent.game.start(1, rng)]
    while len(states) < 3000 and not states[-1].done[0]:
        states.append(agent.game.step(states[-1], agent.best(states[-1]), rng))
    tab.open("a.html")
    assert_values_match(tab, agent, joined([*states[:-1:15], agent.game.parse(LATE)]))


@slow
@pytest.mark.parametrize("kind", ["classic", "table", "deep", "pixels", "3x3"])
def test_every_kind_of_agent_has_its_values(cli, tab, kind):
    quick = ["--game", "2048", "--set=eval.every=0", "--set=parallel_games=16"]
    flags = {
        "deep": [*quick, "--preset", "deep", "--set=steps=320", "--set=network.dense=[16]"],
        "pixels": small_flags("transfer"),
        "3x3": small_flags("strong-2048", "game.size=3", "network.cells=['012','0134','8']"),
    }
    if kind in flags:
        assert cli("dqn-train", *flags[kind], "--run", "run").code == 0
    agent = dqn_games.load_agent("run") if kind in flags else stored({"table": "tabular"}.get(kind, kind) + "-2048")
    export(agent, "html", Path("a.html"))
    tab.open("a.html")
    assert_values_match(tab, agent, random_states(agent.game, 40), searched=1 if kind == "pixels" else 6)
    assert tab.find("#sight").is_displayed() == (kind == "pixels")
    assert len(tiles(tab)) == agent.game.shape[0] ** 2


@slow
@pytest.mark.parametrize("size", [2, 3, 4])
def test_seeded_games_are_those_of_the_python_rules(tab, page, size):
    """Both are given the same random numbers, and play the same legal moves."""
    tab.open(page)
    script = """const [size, draws, moves] = arguments, rules = new Rules(size), random = () => draws.shift();
        let board = rules.start(random);
        return moves.map((move) => {
            const slide = rules.slide(board, move);
            board = rules.spawn(slide.board, random(), random()).board;
            return [board, slide.points, rules.legal(board)];
        })"""
    game, chooser = Twenty48(size), np.random.default_rng(size)
    for seed in range(5):
        rng, moves, expected = np.random.default_rng(seed), [], []
        state = game.start(1, rng)
        while not state.done[0]:
            moves.append(int(chooser.choice(np.flatnonzero(state.legal[0]))))
            state = game.step(state, np.array(moves[-1:]), rng)
            expected.append([state.board.ravel().tolist(), state.rewards[0, 0], np.flatnonzero(state.legal).tolist()])
        draws = np.random.default_rng(seed).random(4 + 2 * len(moves)).tolist()
        assert tab.run(script, size, draws, moves) == expected


@slow
def test_playing_by_keys_buttons_and_swipes_with_hints_bars_and_undo(tab, agent, page):
    tab.requests()
    tab.open(page, ADDRESS, motion=True)
    q = agent.q_values(np.reshape(BOARD, (1, 4, 4)))[0]
    shown = [float(tab.text(f"#{move} .figure").replace(",", "")) for move in MOVES]
    assert shown == pytest.approx(q.tolist(), abs=0.51)
    tab.choose("bars", "off")
    assert tab.text("#up .figure") == ""
    tab.press("h")
    assert tab.text("#detail") == f"Hint: move {MOVES[q.argmax()]}." and tab.find("#arrow").is_displayed()
    hands = [
        (0, lambda: tab.press(UP)),
        (1, lambda: tab.press("D")),
        (2, lambda: tab.click("#down")),
        (3, lambda: tab.swipe("#board", -120, 30, "mouse")),
    ]
    for action, hand in hands:
        hand()
        assert_moved(agent.game, BOARD, action, tiles(tab))
        assert tab.text("#rule") == f"Score: {slid(agent.game, BOARD, action)[1]}"
        tab.press("u")
        assert (tiles(tab), tab.text("#detail")) == (BOARD, f"Undo took back the move {MOVES[action]}.")
    tab.double_click("#restart")
    assert np.count_nonzero(tiles(tab)) == 2
    tab.click("#undo")
    tab.reload()
    assert (tiles(tab), tab.setting("bars")) == (BOARD, "off")
    assert tab.requests() <= {page.as_uri()}


@slow
def test_a_swipe_on_a_phone_is_one_move(tab, agent, page):
    tab.open(page, ADDRESS, 390, 664)
    tab.swipe("#board", 10, 120)
    assert_moved(agent.game, BOARD, 2, tiles(tab))


@slow
def test_a_useless_move_the_end_and_a_bad_address_are_put_in_words(tab, page):
    tab.open(page, "2,4" + ",0" * 14)
    tab.press(LEFT)
    assert (tab.text("#detail"), tiles(tab)[:3]) == ("No tile can move left.", [2, 4, 0])
    tab.go("board=" + "2 4 2 4/4 2 4 2/" * 2 + "&score=1234")
    assert tab.text("#headline") == "Game over" and "1,234" in tab.text("#detail")
    for address, words in [("board=2,4", "2 numbers, not 16"), ("board=3", "no tile 3"), ("mode=fly", "“fly”")]:
        tab.go(address)
        assert words in tab.text("#detail") and tab.driver.current_url.endswith(address)


@slow
def test_watching_steps_pauses_and_plays_to_the_end(tab, agent, page):
    tab.open(page, ADDRESS)
    tab.choose("mode", "watch")
    tab.until("game.moment.earlier")
    tab.press(" ")
    before = tiles(tab)
    assert tab.text("#headline") == "Paused" and before != BOARD
    tab.click("#step")
    assert_moved(agent.game, before, agent.act(np.reshape(before, (1, 4, 4)))[0], tiles(tab))
    tab.find("[name=speed]").send_keys("\ue010")  # End
    tab.click("#pause")
    tab.until("isOver(game.moment)")
    assert tab.text("#headline") == "Game over" and state_of(agent.game, tiles(tab)).done[0]


@slow
def test_advice_follows_a_game_that_is_played_elsewhere(tab, agent, page):
    game, rng = agent.game, np.random.default_rng(0)
    tab.open(page)
    own_game = tiles(tab)
    tab.choose("mode", "advice")
    tab.click("#done")
    assert "empty" in tab.text("#detail")
    tab.click(".cell:nth-child(15) .tile")
    for exponent in (9, 1):  # each goes on to the next cell
        tab.click(f"#palette button:nth-child({exponent + 1})")
    tab.press(RIGHT + "256 1024" + DOWN + "2" + RIGHT + "2" + ENTER)
    state = state_of(game, [256, 1024, 0, 0, 0, 2, 2, *[0] * 7, 512, 2])
    for turn in range(4):
        assert tiles(tab) == game.unparse(state).ravel().tolist()
        advised = int(agent.best(state)[0])
        assert tab.text("#headline") == f"Move {MOVES[advised]}"
        action = advised if turn % 2 else next(int(a) for a in np.flatnonzero(state.legal[0]) if a != advised)
        tab.click("#follow" if action == advised else f"#{MOVES[action]}")
        waiting = tiles(tab)
        state = game.step(state, np.array([action]), rng)
        (cell,) = np.flatnonzero(game.unparse(state).ravel() != waiting)
        if turn == 1:
            tab.reload()
        if turn == 2:  # the wrong tile first, by the keys
            tab.press(RIGHT + "4")
            assert np.count_nonzero(np.subtract(tiles(tab), waiting)) == 1
            tab.press("u")
        assert (tiles(tab), len(tab.boxes(".offers"))) == (waiting, waiting.count(0))
        tab.click(f".cell:nth-child({cell + 1}) .offers button:nth-child({state.board.flat[cell]})")
        if turn == 0:
            tab.choose("mode", "play")
            assert tiles(tab) == own_game
            tab.choose("mode", "advice")


@slow
@pytest.mark.parametrize("size", [(750, 342), (568, 320), (850, 700), (1280, 800), (390, 664), (320, 568)])
def test_the_board_and_its_controls_are_in_view_and_apart(tab, page, size):
    tab.open(page, ADDRESS, *size)
    board = tab.boxes("#board")
    for address in ("mode=advice", f"{ADDRESS}&mode=advice", "mode=watch&board=" + "2,4,2,4,4,2,4,2," * 2):
        tab.go(address)
        assert tab.boxes("#board") == board
        tab.assert_in_view("#board, #status, #panel, #actions > *")
        tab.assert_apart("#caption, #card, h1, #rule, #actions > *, .bar, #palette button, label > span")


@slow
@pytest.mark.parametrize("size", [(390, 844), (320, 568)])
def test_advice_names_the_next_step_and_answers_a_tap_that_skips_it(tab, page, size):
    tab.open(page, f"{ADDRESS}&mode=advice", *size)
    board = tab.boxes("#board")
    assert "Then tap “I moved”" in tab.text("#detail")
    tab.tap(".cell:nth-child(13) .tile")
    assert tab.text("#detail").startswith("First tap “I moved”") and tab.boxes("#board") == board
    assert tiles(tab) == BOARD
    tab.tap("#follow")
    tab.click("#follow")
    assert tab.text("#detail").startswith("On the board, tap") and tab.boxes("#board") == board
    tab.tap(".offers:not([hidden]) button")
    tab.tap("#undo")
    assert tab.text("#detail") == "Undo took back the new tile. Tap the correct one."


@slow
def test_the_green_arrow_makes_its_move_once(tab, agent, page):
    best = agent.act(np.reshape(BOARD, (1, 4, 4)))[0]
    tab.open(page, ADDRESS)
    tab.press("h")
    tab.click("#arrow")
    assert_moved(agent.game, BOARD, best, tiles(tab))
    tab.go(f"{ADDRESS}&mode=advice")
    tab.double_click("#arrow")
    assert tiles(tab) == slid(agent.game, BOARD, best)[0]
    tab.double_click(".offers:not([hidden]) button")
    assert_moved(agent.game, BOARD, best, tiles(tab))
    assert tab.text("#detail").startswith("Do that")
    tab.go("board=2,4" + ",0" * 14 + "&mode=advice")
    tab.swipe(".cell:nth-child(6)", -40, 0, "mouse")
    assert tab.text("#detail") == "No tile can move left."


@slow
def test_a_laptop_is_told_how_to_type_a_board_and_no_cell_looks_chosen_afterwards(tab, page):
    tab.open(page, "mode=advice")
    assert "type or paste" in tab.text("#detail")
    tab.press("2 4 16" + ENTER)
    assert tiles(tab)[:4] == [2, 4, 16, 0]
    outlines = "return [...document.querySelectorAll('.tile')].map((tile) => getComputedStyle(tile).outlineStyle)"
    assert set(tab.run(outlines)) == {"none"}
    tab.open(page, "mode=advice", 390)
    assert tab.text("#detail").startswith("Tap a cell")


@slow
def test_moves_with_the_same_best_figure_all_have_a_star(tab, page):
    tab.open(page, ADDRESS)
    tab.run("view.thoughts([0, 1, 2], {values: [500.2, 499, 500.1, 500.2], best: 0})")
    mark = "return getComputedStyle(document.querySelector(`#${arguments[0]} .arrow`), '::after').content"
    assert [move for move in MOVES if "★" in tab.run(mark, move)] == ["up", "down"]
    assert tab.texts(".marked .arrow") == ["↑"]


@slow
@pytest.mark.parametrize("speed", ["4", "64", "max"])
def test_the_address_holds_every_board_that_is_watched(tab, page, speed):
    tab.open(page, f"{ADDRESS}&mode=watch&speed={speed}&paused=yes")
    watching = """const seen = [];
        new MutationObserver(() => {
            const shown = [...document.querySelectorAll(".tile")].map((tile) => tile.textContent || 0).join();
            seen.push([shown, new URLSearchParams(location.hash).get("board")]);
        }).observe(byId("board"), {childList: true, subtree: true});
        actions.pause();
        return (async () => { while (seen.length < 5 && running()) await wait(0.02); return seen; })()"""
    shown, in_address = zip(*tab.run(watching), strict=True)
    assert shown == in_address and len(set(shown)) > 1
    tab.press(" ")
    before = (tiles(tab), tab.texts("#headline, #rule, #speed"))
    tab.reload()
    assert (tiles(tab), tab.texts("#headline, #rule, #speed")) == before


@slow
def test_the_address_catches_up_after_the_browser_has_ignored_a_change(tab, page):
    tab.open(page, ADDRESS)
    tab.run("history.replaceState = () => delete history.replaceState")  # as Chromium does after many changes
    tab.press(LEFT)
    tab.run("return wait(1.2)")
    assert ",".join(map(str, tiles(tab))) in tab.driver.current_url


@slow
def test_the_played_game_and_the_advised_one_both_outlive_a_reload(tab, page):
    tab.open(page, f"{ADDRESS}&score=1234")
    tab.choose("mode", "advice")
    tab.press("8 8 4" + ENTER + LEFT)
    for mode, board, words in [
        ("play", BOARD, "Score: 1,234"),
        ("advice", [16, 4] + [0] * 14, "Where is the new tile?"),
    ]:
        tab.reload()
        tab.choose("mode", mode)
        assert tiles(tab) == board and words in tab.texts("#rule, #headline")


@slow
def test_tiles_may_be_typed_with_any_separators(tab, page):
    tab.open(page, "mode=advice")
    for text in ["2, 4, 0, 16", " 2  4  .  16 ", "[[2,4],[0,16]]", "2; 4 | - / 16", f"2 4 0 18{BACKSPACE}6"]:
        tab.press("n" + text + ENTER)
        assert tiles(tab) == [2, 4, 0, 16] + [0] * 12 and tab.text("#headline").startswith("Move")
    tab.press("n" + "".join(f"{tile} " for tile in BOARD) + "64 ")
    assert tiles(tab) == BOARD and "last cell" in tab.text("#detail")


@slow
def test_a_typed_number_that_is_no_tile_is_named_until_it_is_corrected(tab, page):
    tab.open(page, "mode=advice")
    for word in ["3", "12", "20", "24", "-2", "2.5", "x", "131072"]:
        tab.press(f"n2 {word} 8")
        assert tab.texts(".tile")[:4] == ["2", word, "8", ""]
        assert f"“{word}” in row 1, column 2 is no tile" in tab.text("#detail")
    tab.press(ENTER)
    assert "no tile" in tab.text("#detail") and tab.find("#done").is_displayed()
    tab.press(LEFT + "1")
    assert "no tile" not in tab.text("#detail")
    tab.press(ENTER)
    assert "“1” in row 1, column 2" in tab.text("#detail")
    tab.press("6" + ENTER)
    assert tiles(tab)[:4] == [2, 16, 8, 0] and tab.text("#headline").startswith("Move")


@slow
def test_a_phone_has_a_box_to_paste_a_board_into_and_says_so(tab, page):
    rows = "\r\n".join("\t".join(map(str, row)) for row in np.reshape(BOARD, (4, 4)))
    tab.open(page, "mode=advice", 390, 664)
    assert "paste" in tab.text("#detail")
    tab.assert_in_view("#paste")
    tab.tap("#paste")
    tab.paste("2, 4, 8")
    assert "3 numbers, not 16" in tab.text("#detail")
    tab.tap("#paste")
    tab.paste(rows)
    assert tiles(tab) == BOARD
    tab.tap("#undo")
    assert not any(tiles(tab))
    tab.tap("#paste")
    tab.driver.execute_cdp_cmd("Input.insertText", {"text": rows})  # as a phone's keyboard pastes
    tab.tap("#done")
    assert tiles(tab) == BOARD and tab.text("#headline").startswith("Move")


@slow
def test_undo_in_a_setup_goes_back_to_the_cell_that_was_undone(tab, page):
    tab.open(page, "mode=advice")
    tab.press("2 4 128 u16 ")
    assert tiles(tab)[:4] == [2, 4, 16, 0]
    tab.click("#palette button:nth-child(2)")
    tab.click("#undo")
    tab.press("32 ")
    tab.click("#clear")
    tab.press("u64")
    assert tiles(tab)[:6] == [2, 4, 16, 32, 64, 0]


@slow
def test_a_key_is_for_the_game_after_a_click_and_for_the_control_after_tab(tab, agent, page):
    tab.open(page, f"{ADDRESS}&mode=watch&paused=yes")
    tab.click("[name=speed]")
    speed = tab.text("#speed")
    tab.press(LEFT)
    assert_moved(agent.game, BOARD, 3, tiles(tab))
    assert tab.text("#speed") == speed
    for control in ("#down", "#restart", "#undo"):
        tab.click(control)
        before = (tiles(tab), tab.text("#detail"))
        tab.press(ENTER + " ")
        assert (tiles(tab), tab.text("#detail")) == before
    tab.go("mode=advice")
    tab.click("#palette button:nth-child(2)")
    tab.press(" ")
    tab.click("#palette button:nth-child(3)")
    tab.press(ENTER)
    assert tiles(tab)[:3] == [2, 4, 0] and tab.text("#headline").startswith("Move")
    tab.go(f"{ADDRESS}&mode=watch&paused=yes")
    tab.run("byId('restart').focus()")
    tab.press(TAB + LEFT)
    assert (tiles(tab), tab.text("#speed")) == (BOARD, "2 moves a second")


@slow
def test_a_double_click_on_a_button_acts_once(tab, page):
    tab.open(page, ADDRESS)
    tab.press(LEFT)
    after_one = tiles(tab)
    tab.press(DOWN)
    tab.double_click("#undo")
    assert tiles(tab) == after_one
    tab.go("mode=watch&speed=0.5")
    tab.double_click("#pause")
    assert tab.text("#headline") == "Paused"


@slow
def test_looking_ahead_and_the_figures_are_explained_and_points_are_never_negative(tab, page):
    thinking = "view.thoughts([0, 1], {values: [150, -7.5, 0, 0], best: 0})"
    tab.open(page, ADDRESS)
    tab.run(thinking)
    assert "tries out moves" in tab.find("fieldset:has([name=search])").text
    assert "points from now on" in tab.text("#caption") and "add to the score" in tab.find("footer").text
    assert (tab.text("#up .figure"), tab.text("#right .figure")) == ("150", "0.00")
    export(stored("classic-2048"), "html", Path("a.html"))  # its reward is not the score
    tab.open("a.html", ADDRESS)
    tab.run(thinking)
    assert "higher figure is better" in tab.text("#caption") and "not a number of points" in tab.find("footer").text
    assert tab.text("#right .figure") == "−7.50"


@slow
def test_the_end_of_an_advised_game_offers_a_new_one(tab, page):
    tab.open(page, "mode=advice&phase=spawn&board=0,4,2,4,4,2,4,2,2,4,2,4,4,2,4,2")
    tab.click(".offers button")
    assert tab.text("#headline") == "Game over" and tab.find("#restart").text == "New game"
    tab.double_click("#restart")
    assert tab.text("#headline") == "Copy your board here" and not any(tiles(tab))
    tab.press("u")
    assert tab.text("#headline") == "Game over"


@slow
def test_a_long_message_is_whole(tab, page):
    tab.open(page, "board=3&mode=fly&score=many", 568, 320)
    tab.assert_message_is_whole()
