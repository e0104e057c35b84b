import contextlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dqn_games.runs import build, config
from dqn_games.runs.validation import validate
from dqn_games.support.errors import InputError
from tests.small_games import Corridor
from tests.support import ROOT

PRESETS = [(game, preset) for game in ("connect4", "2048") for preset in config.preset_names(game)]
MINE = 'preset = "strong"\nsteps = 1e5\n[game]\nname = "connect4"\n[learner]\nbuffer_size = 100_000\n'


@pytest.mark.parametrize(("game", "preset"), PRESETS)
def test_a_printed_config_reads_back_the_same(cli, game, preset):
    printed = cli("dqn-train", "--game", game, "--preset", preset, "--print-config").out
    Path("all.toml").write_text(printed)
    assert tomllib.loads(printed)["preset"] == preset
    assert cli("dqn-train", "--config", "all.toml", "--print-config").out == printed


@pytest.mark.parametrize(
    "text",
    [
        MINE,
        "\ufeff" + MINE,
        MINE.replace("\n", "\r\n"),
        MINE.replace("\n", "  \n\n"),
        MINE.replace("connect4", "Connect4"),
    ],
)
def test_a_file_as_people_save_it_equals_the_same_flags(cli, text):
    Path("mine.toml").write_bytes(text.encode())
    flags = cli("dqn-train", "--preset", "strong", "--steps", "100_000", "--buffer-size", "1e5", "--print-config")
    assert cli("dqn-train", "--config", "mine.toml", "--print-config") == flags
    assert "buffer_size = 100000\n" in flags.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--set learner.gama=0.5", "did you mean 'learner.gamma'"),
        ("--set gamma=0.5", "did you mean 'learner.gamma'"),
        ("--set lerner.gamma=0.5", "did you mean 'learner.gamma'"),
        ("--set gama=0.5", "did you mean 'learner.gamma'"),
        ("--preset strong --set learner.target_every=1000", "belongs to the dqn learner"),
        ("--preset strong --set dense=[8]", "belongs to the layers network"),
        ("--set game.connect=7", "game.connect"),
        ("--preset tabular --set game.connect=5", "no line of 5 fits"),
        ("--set learner=3", "learner"),
        ("--set learner.gamma", "KEY=VALUE"),
        ("--set learner.loss=hubber", "did you mean 'huber'"),
        ("--set network.encoder=pixel", "did you mean 'pixels'"),
        ("--set learner.double=true", "needs a target network"),
        ("--set learner.n_step=true", "learner.n_step"),
        ("--set eval.opponent=negamx:2", "negamax"),
        ("--set game.rows=13", "game.rows"),
        ("--gamma 1.5", "learner.gamma"),
        ("--learning-rate nan", "learner.learning_rate"),
        ("--steps 2.5", "whole number"),
        ("--steps 1e999999999", "whole number"),
        ("--threads 1000", "threads"),
        ("--max-time 10", "90s"),
        ("--batch-size 64 --buffer-size 10", "larger than buffer_size"),
        ("--buffer-size 1e12", "learner.buffer_size"),
        ("--game conect4", "did you mean 'connect4'"),
        ("--preset strnog", "did you mean 'strong'"),
        ("--game 2048 --preset strong --set network.cells=['0123456789']", "at most 7 cells"),
        ("--game 2048 --preset strong --set game.size=3", "outside the 3x3 board"),
        ("--preset tabular --set game.rows=6 --set game.columns=7", "too large for a table"),
        ("--game 2048 --preset tabular --set game.size=3", "too large for a table"),
        ("--config absent.toml", "cannot read"),
        ("--resume absent", "no run to resume"),
        ("--init random", "no weights"),
        ("--render", "needs a display"),
        ("--stepz 5", "--steps"),
    ],
)
def test_bad_input_is_refused_before_any_folder_is_made(cli, tmp_path, flags, words):
    cli("dqn-train", *flags.split()).refused(words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (MINE.encode("utf-16"), "UTF-8"),
        (b"steps = = 3", "line 1"),
        (b"#" * 2**21, "limit of 1 MB"),
        (b"", "no game"),
        ("seed = 1\nsteps =\xa03".encode(), r"'steps =\xa03'"),
    ],
    ids=["utf-16", "syntax", "huge", "empty", "no-break-space"],
)
def test_a_bad_file_is_refused_with_the_cause(cli, data, words):
    Path("mine.toml").write_bytes(data)
    cli("dqn-train", "--config", "mine.toml").refused(words)


def test_a_config_for_another_game_says_so(cli):
    Path("mine.toml").write_text(MINE)
    cli("dqn-train", "--game", "2048", "--config", "mine.toml").refused("mine.toml is for connect4, not 2048")


def test_a_complete_config_owes_nothing_to_what_its_preset_has_become(monkeypatch):
    stored = ROOT / "tests/stored/format-1/strong/config.toml"
    preset = config._preset_values("connect4", "strong")
    monkeypatch.setattr(config, "_preset_values", lambda *_: {**preset, "network.output_scale": 5.0})
    assert config.for_game(None, stored, {}).network.output_scale == 1
    Path("mine.toml").write_text(MINE)
    assert config.for_game(None, Path("mine.toml"), {}).network.output_scale == 5


def test_the_memory_check_heeds_a_containers_limit(cli, monkeypatch):
    monkeypatch.setattr(build, "CGROUP_LIMITS", [Path("memory.max")])
    Path("memory.max").write_text("max\n")
    assert cli("dqn-train", "--buffer-size", "5e6", "--print-config").code == 0
    Path("memory.max").write_text(f"{2**30}\n")
    cli("dqn-train", "--buffer-size", "5e6", "--print-config").refused("has 1.0 GB", "learner.buffer_size")


def test_users_text_cannot_drive_the_terminal(cli):
    refusal = cli("dqn-train", "--preset", "\x1b[2J\nx")
    refusal.refused(r"\x1b[2j\nx")
    assert refusal.err.count("\n") == 1


def test_a_refusal_comes_before_tensorflow_loads():
    code = "import sys, atexit; atexit.register(lambda: print('tensorflow' in sys.modules));"
    code += "from dqn_games.cli.train import main; main(['--buffer-size', '1e12'])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "False\n")


KEYS = sorted({key for pair in PRESETS for key in config.from_preset(*pair).flat()} | {"game", "network", "extends"})
VALUES = ["1e5", "-1", "0", "nan", "[]", "{}", "[1]", "[{a=1}]", "table", "replay", "2048", "1979-05-27", "9" * 30]


@settings(max_examples=400)
@given(
    st.sampled_from(PRESETS),
    st.lists(st.tuples(st.sampled_from(KEYS) | st.text(), st.sampled_from(VALUES) | st.text()), max_size=3),
)
def test_any_settings_give_a_config_or_a_clear_error(preset, pairs):
    with contextlib.suppress(InputError):
        result = config.from_preset(*preset, dict(config.parse_assignment(f"{key}={value}") for key, value in pairs))
        assert validate(result.flat()) == result


class Capitals(Corridor):
    def encoders(self):
        return {"myPlanes": lambda: lambda boards: boards / 30}

    def shapings(self):
        return {**super().shapings(), "myReward": lambda before, after: after.rewards}


def test_a_games_own_names_keep_their_capitals_and_the_others_need_none():
    own = config.for_game(
        Capitals(), None, {"preset": "dqn", "network.encoder": "myPlanes", "learner.reward": "myReward"}
    )
    assert (own.network.encoder, own.learner.reward) == ("myPlanes", "myReward")
    assert config.with_changes(own, {"network.encoder": "myPlanes"}) == own
    assert config.from_preset("connect4", "dqn", {"network.encoder": "Planes"}).network.encoder == "planes"
