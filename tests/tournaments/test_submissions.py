import csv
import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from matplotlib import font_manager

import dqn_games
from dqn_games.evaluation.pictures import families_for
from dqn_games.own import user_code
from dqn_games.play.saved_game import SavedGame
from dqn_games.players.candidates import the_player_in
from dqn_games.players.names import split_label
from dqn_games.runs.games import load_game
from dqn_games.support.files import PRETRAINED
from dqn_games.tournaments import submissions
from tests.own.test_own_imports import write
from tests.support import ROOT

PLAY = "def play(boards):\n    return (boards[:, 0] == 0).argmax(axis=1)\n"
MINE = PLAY.replace("play", "mine")
HELPERS = "def free(boards): ...\ndef play(board, column): ..."
CLASS = "class Bot:\n    def act(self, boards): ...\n"


def zipped(path, files):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return Path(path).read_bytes()


def player_of(entry):
    """The entry's problem, or its player. The file runs in this process, which is quicker."""
    if not entry.agent:
        return entry.problem
    file = entry.agent.player[0]
    try:
        return entry.relative(f"{file}:{the_player_in(file, vars(user_code.load(file)), is_connect4=True)}")
    except ValueError as error:
        return entry.relative(error)


def found(path):
    with submissions.submission_at(Path(path)) as entry:
        return player_of(entry).replace("\\", "/")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.py": MINE + PLAY + CLASS}, "a.py:play"),
        ({"a.py": "def one(board): ...\ndef mine(boards): return [one(x) for x in boards]"}, "a.py:mine"),
        ({"a.py": CLASS + "def show(board): ..."}, "a.py:Bot"),
        ({"a.py": "def make(depth): ...\nplay = make(3)"}, "a.py:play"),
        ({"a.py": "def play(board, column): ...\ndef old(obs, conf): ...\ndef new(obs, conf): ..."}, "a.py:new"),
        ({"a.py": "def mine(o, c): ..."}, "a.py:mine"),
        (
            {"x/me.py": "import util\n" + PLAY, "x/util.py": HELPERS, "train.py": "def go(n): ...\n1 / 0"},
            "x/me.py:play",
        ),
        ({"a.py": PLAY, ".ipynb_checkpoints/a.py": PLAY, "env/pyvenv.cfg": "", "env/b.py": PLAY}, "a.py:play"),
        ({"a.py": MINE + CLASS}, "a.py: it could be any of mine, Bot; name the player `play`"),
        ({"a.py": CLASS + "class Better(Bot): ..."}, "a.py: it could be any of Bot, Better"),
        ({"a.py": CLASS + "deep = Bot()"}, "a.py: it could be any of Bot, deep"),
        ({"a.py": "def agent(obs, config): ...\ndef main(): ..."}, "a.py: Kaggle would call main"),
        ({"a.py": CLASS + "def random_agent(obs, config): ..."}, "a.py: it could be any of Bot, random_agent"),
        ({"a.py": CLASS + "bot = Bot()\ndef act(obs): return bot.act(obs)"}, "a.py:act"),
        ({"a.py": PLAY, "b.py": PLAY}, "it could be any of a.py:play, b.py:play; hand in one"),
        ({"me.py": CLASS, "starter.py": PLAY}, "it could be any of me.py:Bot, starter.py:play"),
        ({"me.py": "import starter\n" + MINE, "starter.py": PLAY}, "it could be any of me.py:mine, starter.py:play"),
        ({"me.py": "def agent(o): ...", "starter.py": PLAY}, "it could be any of me.py:agent, starter.py:play"),
        (
            {"me.py": "import starter\nclass Mine(starter.Bot): ...", "starter.py": CLASS},
            "it could be any of me.py:Mine, starter.py:Bot",
        ),
        ({"me.py": "\ndef play(boards)\n", "starter.py": PLAY}, "me.py, line 2: SyntaxError"),
        ({"me.py.txt": PLAY, "starter.py": PLAY}, "me.py.txt: its name ends in .py.txt"),
        ({"net.py": "def net(input_shape, actions): ..."}, "there is no player in net.py"),
        ({"lab.ipynb": "{}"}, "a notebook cannot play; hand in"),
        ({"a.zip": "not one"}, "a.zip cannot be unpacked: it is damaged"),
        ({".DS_Store": ""}, "it is empty"),
    ],
)
def test_the_player_is_found_in_a_folder_or_a_zip_or_the_reason_is_given(files, expected):
    write({f"entry/{name}": text for name, text in files.items()})
    zipped("entry.zip", {**files, "__MACOSX/._a.py": "\0"})
    assert found("entry").startswith(expected) and found("entry.zip").startswith(expected)


def entered(folder):
    with submissions.submissions_in(Path(folder), 200) as entries:
        return {name: player_of(one) for name, one in entries.items()}


def test_moodle_gives_one_entry_for_each_student():
    write(
        {
            "in/Ada L._11_assignsubmission_file/me.py": PLAY,
            "in/Ada L._11_assignsubmission_onlinetext/onlinetext.html": "",
            "in/Li Wei_12_assignsubmission_file_/a.py": PLAY,
            "in/Li Wei_13_assignsubmission_file_b.py": PLAY,
            "in/Li Wei_13_assignsubmission_file_report.pdf": "",
            "in/Zoe\u0308_14_assignsubmission_onlinetext/onlinetext.html": "",
            "in/anchor.py": PLAY,
        }
    )
    entries = entered("in")
    assert entries.pop("Zo\xeb").startswith("there is no player in onlinetext.html")
    assert entries == {
        "Ada L.": "me.py:play",
        "Li Wei (12)": "a.py:play",
        "Li Wei (13)": "b.py:play",
        "anchor": "anchor.py:play",
    }


def test_a_students_files_from_canvas_find_each_other():
    write(
        {
            "in/ada_LATE_101_5001_me-1.py": "import helper\n" + PLAY,
            "in/ada_LATE_101_5002_helper-1.py": "assert open('w.txt').read() + open('layer-1.txt').read() == 'ab'",
            "in/ada_LATE_101_5003_w-1.txt": "a",
            "in/ada_LATE_101_5004_layer-1.txt": "b",
            "in/bob_102_5005_report.pdf": "",
            "in/Cy_11_assignsubmission_file/report.pdf": "",
        }
    )
    result = dqn_games.tournament(["random"], games=2, submissions="in")
    assert {line["agent"] for line in result["ranking"]} == {"ada", "random"} and not result["faults"]
    cy, bob = result["left_out"]
    assert cy["agent"] == "Cy"
    assert bob["agent"] == "bob" and bob["reason"].startswith("there is no player in report.pdf")


def test_no_upload_to_canvas_is_dropped():
    write({"in/ada_101_999_agent-1.py": PLAY, "in/ada_101_1000_agent-2.py": PLAY, "in/de_la_cruz_7_8_me.py": PLAY})
    write({"in/bob_102_5005_me.py": PLAY, "in/anon_x7Kq2_61_me.py": "import h\n" + PLAY, "in/anon_x7Kq2_62_h.py": ""})
    zipped("in/bob_102_5006_final.zip", {"agent.py": CLASS})
    entries = entered("in")
    assert entries.pop("ada").startswith("it could be any of agent-1.py:play, agent-2.py:play")
    assert entries.pop("bob").startswith("it could be any of agent.py in final.zip:Bot, me.py:play")
    assert entries == {"de_la_cruz": "me.py:play", "anon_x7Kq2": "me.py:play"}


def test_the_results_say_what_played_and_what_did_not():
    write({"in/ada/b.py": "", "in/ada/lab.ipynb": "{}"})
    write({"in/ada/a&b.py": "import util\n" + MINE, "in/ada/util.py": ""})
    standings = dqn_games.tournament(["random"], games=2, submissions="in")
    lines = {line["agent"]: line for line in standings["ranking"]}
    assert (lines["ada"]["played"], lines["random"]["played"]) == ("a&b.py:mine", "random")
    assert lines["ada"]["not_played"] == ["b.py", "lab.ipynb"]
    standings.save("t.csv")
    standings.save("t.html")
    page, table = (Path(name).read_text(encoding="utf-8") for name in ("t.html", "t.csv"))
    assert all("a&b.py:mine" in text and "lab.ipynb" in text for text in (str(standings), table))
    assert "a&amp;b.py:mine" in page and "lab.ipynb" in page


@pytest.mark.parametrize("last", ["lab_2026_003_cy", "redo_2026_003_cy"])
def test_names_that_only_look_like_those_of_canvas_stay_apart(last):
    names = ["lab_2026_001_ada", "lab_2026_002_bob", last]
    write({f"in/{name}.py": PLAY for name in names})
    assert list(entered("in")) == names


OPENS_A_RUN = "def play(boards):\n    import dqn_games\n    return dqn_games.load_agent('run').act(boards)"


def test_a_player_beside_a_run_is_taken_if_it_is_the_one_that_opens_the_run():
    write({"entry/run/step-1/manifest.json": "", "entry/me.py": PLAY})
    assert found("entry").startswith("it could be any of me.py:play, the run run")
    write({"entry/me.py": OPENS_A_RUN})
    assert found("entry") == "me.py:play"


def test_a_zip_is_unpacked_beside_the_code_and_overwrites_nothing():
    write({"entry/me.py": OPENS_A_RUN, "entry/w.txt": ""})
    zipped("entry/run.zip", {"run/step-1/manifest.json": ""})
    with submissions.submission_at(Path("entry")) as entry:
        assert {path.name for path in entry.agent.player[0].parent.iterdir()} == {"me.py", "run.zip", "run", "w.txt"}
    zipped("entry/old.zip", {"me.py": PLAY})
    assert found("entry").startswith("it could be any of me.py:play, old.zip-unpacked/me.py in old.zip:play")


def test_a_zip_stays_in_its_place_and_within_the_limit(monkeypatch, tmp_path):
    (tmp_path / "deep" / "scratch").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "deep" / "scratch"))
    zipped("a.zip", {"../../../out.txt": "", f"{tmp_path}/absolute.txt": "", "win\\me.py": PLAY})
    assert found("a.zip") == "win/me.py:play"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "deep", "scratch"]
    monkeypatch.setattr(submissions, "MAX_MEGABYTES", 1)
    zipped("outer.zip", {"inner.zip": zipped("inner.zip", {"me.py": PLAY, "w": bytes(2**20)})})
    assert "larger than the limit of 1 MB" in found("outer.zip")


def test_one_command_ranks_a_class_explains_the_rest_and_keeps_the_games(cli):
    reads = "import numpy\ndef play(boards):\n    return [int(numpy.loadtxt('w.txt'))]"
    write({"in/李雷.py": PLAY, "in/a&b.ipynb": "{}", "in/=x.py": "import absent\n" + PLAY})
    write({"in/grades.csv": "", "in/__MACOSX/._a.py": ""})
    zipped("in/Ada L._17_file_/work.zip", {"work/me.py": reads, "work/w.txt": "9"})
    shutil.copytree(PRETRAINED / "connect4-strong", "in/run/checkpoints/mine")
    shutil.copytree(PRETRAINED / "2048-classic", "in/tiles")
    before = sorted(Path("in").rglob("*"))
    outputs = ["-o", "t.csv", "-o", "t.html", "-o", "t.svg", "--save", "games"]
    result = json.loads(cli("dqn-tournament", "--submissions", "in", "--games", 2, "--json", *outputs).out)
    ranked, absent = ["run", "李雷", "Ada L._17_file_"], ["=x", "a&b", "tiles"]
    assert [line["agent"] for line in result["ranking"]] == ranked
    reasons = {entry["agent"]: entry["reason"] for entry in result["left_out"]}
    assert list(reasons) == absent and reasons["=x"].startswith("=x.py, line 1: ModuleNotFoundError")
    assert "2048" in reasons["tiles"] and sorted(Path("in").rglob("*")) == before
    with Path("t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["agent"].lstrip("'") for row in rows] == ranked + absent and "notebook" in rows[4]["reason"]
    for name in ("t.html", "t.svg"):
        text = Path(name).read_text(encoding="utf-8")
        assert "李雷" in text and "a&amp;b" in text and "Left out: " in text and "a notebook cannot play" in text
    forfeits = sorted(Path("games").glob("*-forfeit.txt"))
    assert (len(list(Path("games").iterdir())), len(forfeits)) == (6, 4)
    analysed = cli("dqn-analyze", "--agent", "random", "--load", forfeits[0])
    assert analysed.code == 0 and "Ada L._17_file_ made an illegal move, action 9" in analysed.err
    cli("dqn-tournament", "random", "mcts:2", "--save", "games").refused("not empty")


@pytest.mark.parametrize(
    "name",
    [
        "connect4",
        "2048",
        f"{ROOT}/examples/pig.py:Pig",
        "gym:FrozenLake-v1",
        pytest.param("openspiel:pig(winscore=20)", marks=pytest.mark.slow),
    ],
)
def test_the_kept_games_are_those_that_were_counted(name):
    game, agents = load_game(name), {"a b": "random", "A/B": "random"}
    games = 4 if name != "2048" else 1
    result = dqn_games.tournament(agents, game, games, save="games")
    assert result == dqn_games.tournament(agents, game, games)
    points = Counter()
    for path in Path("games").iterdir():
        record, players = SavedGame.read(path).opened(game)
        assert record.over
        if game.players == 1:
            points[players[0]] += record.scores[0]
        else:
            points.update(
                {player: 0.5 if record.winner is None else record.winner == n for n, player in enumerate(players)}
            )
    assert {line["agent"]: line["score"] * games for line in result["ranking"]} == pytest.approx(dict(points))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_file_in_another_encoding_is_told_to_be_saved_again(encoding):
    Path("a.py").write_bytes(f"NAME = 'Zoë'\n{PLAY}".encode(encoding))
    assert "save it" in found("a.py") and "UTF-8" in found("a.py")


def test_a_file_that_asks_for_input_is_told_what_to_do(cli):
    write({"a.py": PLAY + "input()"})
    checked = cli("dqn-tournament", "--check", "a.py")
    assert checked.code == 2 and "a.py, line 3" in checked.err and "keep input() under" in checked.err


@pytest.mark.parametrize(
    ("player", "ending"),
    [
        (lambda board: 3 if board[0][3] == 0 else 0, "returns a list with a move for each"),
        (lambda boards: 3 if boards[0][3] == 0 else 0, "Use a.any() or a.all()"),
        (lambda boards: Path("Desktop/w.npy").read_bytes(), "open it by its name alone"),
        (lambda boards: __import__("absent"), "nor beside the player"),
    ],
)
def test_a_common_fault_comes_with_advice(player, ending):
    (fault,) = dqn_games.tournament([player, "random"], games=2)["faults"]
    assert fault["reason"].endswith(ending)


def test_a_student_checks_an_entry(cli):
    write({"good.py": MINE, "bad.py": "def play(boards):\n    return 3", "two.py": MINE + CLASS})
    assert "as good.py:mine. It forfeited none of 2" in cli("dqn-tournament", "--check", "good.py", "--games", 2).out
    bad = cli("dqn-tournament", "--check", "bad.py", "--games", 2)
    assert bad.code == 1 and "forfeited 2 of 2 games: it returned 3" in bad.err
    cli("dqn-tournament", "--check", "two.py").refused("two would be left out", "mine, Bot")


@pytest.mark.slow
def test_a_run_is_entered_with_the_network_beside_it():
    layers = "[keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(actions)]"
    write({"in/ada/net.py": f"import keras\ndef small(input_shape, actions):\n    return keras.Sequential({layers})"})
    dqn_games.train("connect4", "dqn", "in/ada/run", {"steps": 64, "eval.every": 0}, network="in/ada/net.py:small")
    shutil.make_archive("in/bob", "zip", "in/ada")
    shutil.copytree("in/ada/run", "in/cy")
    result = dqn_games.tournament([], games=2, submissions="in")
    assert [(line["agent"], line["score"]) for line in result["ranking"]] == [("ada", 0.5), ("bob", 0.5)]
    assert "needs the network function small" in result["left_out"][0]["reason"]


def test_a_name_is_split_off_only_where_the_whole_is_no_agent():
    shutil.copytree(PRETRAINED / "connect4-strong", "lr=0.1")
    write({"x=1/me.py": PLAY})
    for text in ("lr=0.1", "lr=0.1:best", "lr=0.1@5", "x=1/me.py:play", "lr=0.1+x=1/me.py:f"):
        assert split_label(text) == (text, text) and split_label(f"Ada={text}") == ("Ada", text)
    assert split_label("d=2=negamax:2") == ("d=2", "negamax:2")
    result = dqn_games.tournament(["Ada=lr=0.1", "Bob=random", "Cy=nowhere"], games=2)
    assert [line["agent"] for line in result["ranking"] + result["left_out"]] == ["Ada", "Bob", "Cy"]
    assert "Cy was left out: unknown agent" in str(result)


def test_a_font_is_found_for_a_name_or_a_notice_says_that_none_is(monkeypatch, capsys):
    shipped = ("DejaVu Sans", "STIXGeneral")  # with matplotlib; only the second has script letters
    fonts = [font for font in font_manager.fontManager.ttflist if font.name in shipped]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    assert families_for(["a\U0001d49c"]) == ["DejaVu Sans", "STIXGeneral"] and capsys.readouterr().err == ""
    assert families_for(["李"]) == ["DejaVu Sans"] and "No font here has 李" in capsys.readouterr().err
