import gc
import os
import signal
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points

import pytest
from hypothesis import settings

from dqn_games.environments import placement
from dqn_games.own import user_code

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # building graphs would set off collection after collection of TensorFlow's many objects
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts its background jobs deaf to Ctrl-C


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def refused(self, *words):
        """Bad input: exit 2, nothing on stdout, and a last line that names the cause."""
        assert (self.code, self.out) == (2, ""), self
        assert self.err.count("Error: ") == 1 and "Traceback" not in self.err, self
        assert all(str(word) in self.err.splitlines()[-1] for word in words), self


@pytest.fixture(autouse=True)
def _in_an_empty_folder_with_no_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))  # noqa: PTH120
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    if sys.platform != "linux":  # Windows and macOS always have a display, so SDL is given a driver that it lacks
        monkeypatch.setenv("SDL_VIDEODRIVER", "absent")


@pytest.fixture(autouse=True)
def _with_no_files_of_earlier_tests(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(user_code, "_folders", user_code._folders.copy())
    monkeypatch.setattr(user_code, "_late_imports", {})


@pytest.fixture(autouse=True)
def _on_one_core(monkeypatch):
    """Otherwise the clock would decide which tests start workers. The tests of workers ask for them."""
    monkeypatch.setattr(placement, "cores", lambda: 1)


@pytest.fixture
def cli(capsys):
    """Run an installed command's entry point in this process, which saves importing TensorFlow again."""

    def run(command, *args):
        (entry,) = entry_points(group="console_scripts", name=command)
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            entry.load()([str(arg) for arg in args])
        return Outcome(exit_.value.code, *capsys.readouterr())

    return run
