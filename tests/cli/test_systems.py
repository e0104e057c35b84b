"""The commands in unusual surroundings: shells, names, streams and interrupts."""

import io
import ntpath
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dqn_games.cli import train
from dqn_games.cli.common import with_wildcards
from dqn_games.support.errors import InputError, import_extra
from dqn_games.support.files import MEGABYTE, read_text, user_path
from tests.support import small_flags

ODD_NAMES = ["no\u00a0break", "全角\u3000空白", "\U0001f469\u200d\U0001f4bb", "it's $HOME", "~nouser", "-x"]


def printed(out, label):
    return out.partition(f"{label}:")[2].partition("\n")[0].strip()


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=os.environ | environment)


@pytest.mark.parametrize("name", ["random", "pretrained", "/".join(ODD_NAMES), "~nouser", "-x"])
def test_the_printed_commands_name_the_run(cli, monkeypatch, name):
    monkeypatch.setattr(train, "for_windows", train.for_sh)
    out = cli("dqn-train", *small_flags("tabular"), f"--run={name}").out
    card = cli("dqn-eval", *shlex.split(printed(out, "Measure"))[1:], "--games", 2, "--opponent", "random")
    assert "3,840 steps" in card.out


def test_windows_guesses_no_home_for_a_name_that_is_no_users(tmp_path, monkeypatch):
    for user in ("me", "you"):
        (tmp_path / user).mkdir()
    monkeypatch.setattr(os.path, "expanduser", lambda path, real=ntpath.expanduser: real(path).replace("\\", os.sep))
    monkeypatch.setenv("USERNAME", "me")
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "me"))
    paths = [user_path(path) for path in ("~/run", "~you/run", "~nouser/run")]
    assert paths == [tmp_path / "me/run", tmp_path / "you/run", Path("~nouser/run")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_bash_reads_back_every_name():
    names = [*ODD_NAMES, "two\nlines", "\x1b[31m'\\", os.fsdecode(b"caf\xe9"), "\u202e"]
    line = train.command_line("printf", "%s\\0", *names)
    assert not set(line) & set("\n\x1b\u202e")
    assert subprocess.check_output(["bash", "-c", line]).split(b"\0")[:-1] == list(map(os.fsencode, names))


def test_on_windows_double_quotes_serve_every_shell_where_they_can():
    line = train.for_windows("dqn-eval", ["runs\\a", "it's", "a,b&", "1e5", "it's $x", "--steps", "5"])
    assert line == """dqn-eval "runs\\a" "it's" "a,b&" "1e5" 'it''s $x' --steps 5"""


def test_on_windows_a_command_never_begins_with_a_quote():
    assert train.for_windows(r"C:\my env\.venv\Scripts\dqn-eval", []) == r'C:\"my env"\.venv\Scripts\dqn-eval'


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_the_printed_commands_work_when_the_environment_is_not_activated(cli, monkeypatch):
    monkeypatch.setattr(sys, "argv", [shutil.which("dqn-train")])
    monkeypatch.setenv("PATH", os.defpath)
    out = cli("dqn-train", *small_flags("tabular"), "--run", "run").out
    subprocess.run(printed(out, "Plot"), shell=True, check=True)
    assert Path("run/plot.png").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every file name is Unicode")
def test_a_run_name_that_is_not_utf8_works(cli):
    name = os.fsdecode(b"caf\xe9")
    result = cli("dqn-train", *small_flags("tabular-2048"), "--run", name)
    assert result.code == 0 and "failed" not in result.err and "$'./caf\\351'" in result.out
    assert cli("dqn-plot", name).code == cli("dqn-eval", name, "--games", 2).code == 0


def test_on_windows_only_real_wildcards_are_expanded():
    for name in ("a1", "a[1]"):
        Path(name).mkdir()
    assert with_wildcards(["a[1]", "$PATH", "a*", "a[?]", "b*"]) == ["a[1]", "$PATH", "a1", "a[1]", "a[1]", "b*"]


def test_piped_output_is_utf8_whatever_the_code_page(cli, monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", "backslashreplace")
    monkeypatch.setattr(sys, "stderr", pipe)
    cli("dqn-train", *small_flags("tabular"))
    assert "ε".encode() in pipe.buffer.getvalue()


@pytest.mark.parametrize("flags", [[], ["--opponent", "human"]])
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_closed_stdin_is_an_empty_one(cli, monkeypatch, flags):
    monkeypatch.setattr(sys, "stdin", None)
    assert cli("dqn-play", "--agent", "random", *flags).code == 0


@pytest.mark.parametrize("module", ["numpy", "click", "pydantic"])
def test_ctrl_c_during_an_import_is_one_line(module):
    result = python(f"""
import signal, sys
class Impatient:
    def find_spec(name, *_):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Impatient)
sys.argv = ["dqn-train"]
from dqn_games.cli.train import main
main()
""")
    assert (result.returncode, result.stderr.split()) == (130, [b"Interrupted."])


def test_numba_needs_no_folder_for_its_cache(monkeypatch):
    from numba.core import caching

    from dqn_games.support.arrays import compiled

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert compiled(lambda x: x + 1)(1) == 2


def test_a_size_limit_counts_bytes():
    Path("big").write_bytes("é".encode() * (MEGABYTE // 2 + 1))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_text(Path("big"), megabytes=1)


def test_an_extra_that_is_installed_is_not_asked_for_again(monkeypatch):
    Path("half_installed.py").write_text("import its_missing_part")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(InputError, match=r"is installed but does not load.*its_missing_part"):
        import_extra("half_installed", "ray")
    with pytest.raises(InputError, match="pip install"):
        import_extra("not_installed.part", "ray")
