"""A class's submissions, as a learning platform hands them over. This finds each one's agent, and runs nothing."""

import ast
import contextlib
import lzma
import os
import re
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dqn_games.games.game import plain_name
from dqn_games.games.notation import listed
from dqn_games.networks.settings import KerasSettings
from dqn_games.own import sources
from dqn_games.players.candidates import PLAY, candidates_among, could_be_kaggles
from dqn_games.players.names import AgentLike, AgentName
from dqn_games.players.process import PlayerFile
from dqn_games.runs import checkpoint
from dqn_games.runs.folder import RunFolder
from dqn_games.support import progress
from dqn_games.support.errors import InputError, describe, notice
from dqn_games.support.files import MEGABYTE

MAX_MEGABYTES = 500  # of one entry, unpacked
MAX_FILES = 10_000
_DEEPEST_ZIP = 3
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "venv", "site-packages", "node_modules"}
_CODE = (".py", ".ipynb", ".html")  # Moodle saves the text that a student has typed as a page
_OTHER_ARCHIVE = "only a zip can be unpacked; hand in a .zip, a folder or a .py file"
_ADVICE = {
    ".ipynb": (
        f"a notebook cannot play; hand in a .py file with a function {PLAY}(boards), or a run folder with its "
        "network's .py file"
    ),
    ".py.txt": "its name ends in .py.txt; rename it so that it ends in .py",
    **dict.fromkeys([".rar", ".7z", ".tar.gz", ".tgz", ".tar"], _OTHER_ARCHIVE),
}
# Such as the folder `Ada Lovelace_4411_assignsubmission_file`, or the file `..._assignsubmission_file_me.py`.
_MOODLE = re.compile(r"(?P<student>.+)_(?P<number>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")
# Such as `lovelaceada_LATE_88124_5512002_me.py`, or `anon_x7Kq2_5512002_me.py` if marking is anonymous.
_CANVAS = re.compile(r"(?P<student>.+?)_(?:LATE_|late_)?(?P<number>\d+)_\d+_(?P<file>.+)")
_ANONYMOUS_CANVAS = re.compile(r"(?:LATE_)?(?P<student>anon_(?P<number>[^_]+))_(?:LATE_)?\d+_(?P<file>.+)")
_UPLOADED_AGAIN = re.compile(r"-\d{1,2}(?=\.\w+$)")  # Canvas calls a second upload of me.py `me-1.py`


class Submission(NamedTuple):
    """A submission holds one entry's agent, or the reason why it has none."""

    agent: AgentLike = None
    problem: str = ""
    folder: Path | None = None  # where it was handed in, if it was; messages give paths from here
    not_played: tuple[str, ...] = ()  # the files of code that the agent does not import

    def relative(self, message: object) -> str:
        return str(message).replace(f"{self.folder}{os.sep}", "") if self.folder else str(message)


class _Upload(NamedTuple):
    """A file or a folder that a learning platform has named after its student."""

    path: Path
    student: str
    number: str  # the platform's, for that student
    own_name: str  # what the student called it


@contextlib.contextmanager
def submissions_in(folder: Path, most: int) -> Iterator[dict[str, Submission]]:
    """Give each entry of a folder by name. What was unpacked is there until the end of the block."""
    if not folder.is_dir():
        advice = "; unpack it first" if folder.suffix.lower() == ".zip" and folder.is_file() else ""
        raise InputError(f"{folder} is not a folder of submissions{advice}")
    paths = [path for path in sorted(folder.iterdir()) if not _is_clutter(path)]
    uploads = _moodle_uploads(paths)
    uploads += _canvas_uploads([path for path in paths if not _MOODLE.fullmatch(path.name)])
    students: dict[tuple[str, str], list[_Upload]] = {}
    for upload in uploads:
        students.setdefault((upload.student, upload.number), []).append(upload)
    uploaded = {upload.path for upload in uploads}
    entries = [path for path in paths if path not in uploaded and (path.is_dir() or _ending(path))]
    if not 1 <= (count := len(students) + len(entries)) <= most:
        raise InputError(f"{folder} must hold from 1 to {most} folders, zips or .py files, not {count}")
    if others := [path.name for path in paths if path not in uploaded and path not in entries]:
        notice(f"These are ignored, because an entry must be a folder, a zip or a .py file: {', '.join(others)}.")
    counts = Counter([*map(entry_name, entries), *(student for student, _ in students)])
    with contextlib.ExitStack() as unpacked:
        found = {}
        for (student, number), theirs in students.items():
            name = student if counts[student] == 1 else f"{student} ({number})"
            found[name] = unpacked.enter_context(_submission_of(theirs))
        for path in entries:
            # Where alice.py and alice.zip are both there, each keeps its ending.
            name = entry_name(path) if counts[entry_name(path)] == 1 else path.name
            found[name] = unpacked.enter_context(submission_at(path))
        yield found


def _moodle_uploads(paths: list[Path]) -> list[_Upload]:
    uploads = []
    for path in paths:
        if match := _MOODLE.fullmatch(unicodedata.normalize("NFC", path.name)):
            own_name = match["file"] if match["file"].rpartition(".")[0] else path.name
            uploads.append(_Upload(path, match["student"], match["number"], own_name))
    return uploads


def _canvas_uploads(paths: list[Path]) -> list[_Upload]:
    """Return none unless the names fit a class. Those like `lab_2026_001_ada.py` only look like Canvas's."""
    names = {path: unicodedata.normalize("NFC", path.name) for path in paths}
    named = {path: _ANONYMOUS_CANVAS.fullmatch(name) or _CANVAS.fullmatch(name) for path, name in names.items()}
    matches = {path: match for path, match in named.items() if match}
    student_of = {match["number"]: match["student"] for match in matches.values()}
    are_several = len(set(student_of.values())) > 1
    share_a_number = any(student_of[match["number"]] != match["student"] for match in matches.values())
    if not are_several or share_a_number:
        return []
    return [_Upload(path, match["student"], match["number"], match["file"]) for path, match in matches.items()]


@contextlib.contextmanager
def _submission_of(uploads: list[_Upload]) -> Iterator[Submission]:
    """Give one student's entry. Their files are copied to one folder, under the names by which they use each other."""
    with tempfile.TemporaryDirectory(prefix="dqn-games-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, plain_name(uploads[0].student)[:30] or "entry")
        try:
            _gather(uploads, folder)
        except OSError as error:
            yield Submission(problem=describe(error))
        else:
            with submission_at(folder) as submission:
                yield submission


def _gather(uploads: list[_Upload], folder: Path) -> None:
    folder.mkdir()
    files = [upload for upload in uploads if not upload.path.is_dir()]
    for upload in uploads:
        if upload not in files:
            _copy_folder(upload.path, folder)
    first_names = Counter(_UPLOADED_AGAIN.sub("", upload.own_name) for upload in files)
    for upload in files:
        # The name w-1.npy may be the student's own, or Canvas's for w.npy. It is given both, unless a w-2.npy is
        # there too. Code is given only the first name, since the other cannot be imported.
        first_name = _UPLOADED_AGAIN.sub("", upload.own_name)
        names = {upload.own_name}
        if first_names[first_name] == 1:
            names = {first_name} if _ending(upload.path) else {first_name, upload.own_name}
        for name in names:
            shutil.copyfile(upload.path, folder / (upload.path.name if (folder / name).exists() else name))


def _copy_folder(folder: Path, copy: Path) -> None:
    def clutter(place: str, names: list[str]) -> list[str]:
        return [name for name in names if _is_clutter(Path(place, name))]

    shutil.copytree(
        folder, copy, ignore=clutter, copy_function=shutil.copyfile, ignore_dangling_symlinks=True, dirs_exist_ok=True
    )
    for place, _, _ in os.walk(copy):  # a folder that may only be read has been copied as one
        Path(place).chmod(0o700)


@contextlib.contextmanager
def submission_at(path: Path) -> Iterator[Submission]:
    """Give the entry that one folder, zip or .py file holds."""
    progress.report()
    with tempfile.TemporaryDirectory(prefix="dqn-games-", ignore_cleanup_errors=True) as scratch:
        entry = _Entry(path.absolute(), Path(scratch))
        try:
            submission = entry.submission()
        except (InputError, OSError) as error:
            submission = Submission(problem=Submission(folder=entry.folder).relative(describe(error)))
        yield submission


def entry_name(path: Path) -> str:
    """The name without its ending. macOS stores a letter and its accent apart, and they are joined again."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (which also names `.`)
    if not path.is_dir():
        name = name[: len(name) - len(_ending(path))] or name
    return unicodedata.normalize("NFC", name)


class _Entry:
    """The search of one entry's files. Zips are unpacked into `scratch`."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.folder = path if path.is_dir() else path.parent
        self._path, self._scratch = path, scratch
        self._runs: list[Path] = []
        self._files: list[Path] = []
        self._zip_of: dict[Path, str] = {}  # for each file from a zip inside the entry, that zip's name
        self._unpacked_bytes = 0

    def submission(self) -> Submission:
        self._open()
        for file in self._files:  # the player could be in a file that cannot be read
            if _ending(file) in _ADVICE and _ending(file) != ".ipynb":
                raise InputError(f"{file}: {_ADVICE[_ending(file)]}")
        trees = {file: sources.parse(file) for file in self._ending_in(".py")}
        candidates, runs = candidates_among(trees), self._runs
        files = list(dict.fromkeys(candidate.file for candidate in candidates))
        if not files and not runs:
            files = [file for file, tree in trees.items() if could_be_kaggles(tree)]
        if [candidate.name for candidate in candidates] == [PLAY] and _opens_a_run(files[0]):
            runs = []  # they are the player's helpers
        if len(files) + len(runs) > 1:
            names = [f"{self._shown(file)}:{name}" for file, name in candidates] or [*map(self._shown, files)]
            names += [f"the run {self._shown(run)}" for run in runs]
            raise InputError(
                f"it could be any of {', '.join(names)}; hand in one player, named `{PLAY}`, with only the files "
                "that it imports, or one run"
            )
        if not files and not runs:
            raise InputError(self._why_empty())
        if runs:
            agent, code = self._run(runs[0], trees)
        else:
            agent, code = AgentName(str(files[0]), str(files[0]), player=PlayerFile(files[0], "")), files[0]
        used = sources.with_helpers(code) if code else {}
        others = [file for file in self._files if file.suffix.lower() in _CODE and file not in used]
        return Submission(agent, folder=self.folder, not_played=tuple(map(self._shown, others)))

    def _open(self) -> None:
        """List the entry's files and runs. If it has zips, they are unpacked in a copy of it."""
        self._list()
        if not self._ending_in(".zip"):
            return
        # A notice about a run gives its path, which should say whose it is.
        self.folder = self._scratch / (plain_name(entry_name(self._path))[:30] or "entry")
        unpacked: set[Path] = set()
        if self._path.is_dir():
            _copy_folder(self._path, self.folder)
        else:
            self.folder.mkdir()
            self._unpack(self._path, self.folder)
        self._path = self.folder
        for _ in range(_DEEPEST_ZIP):
            self._list()
            for archive in sorted(set(self._ending_in(".zip")) - unpacked):
                self._unpack(archive, archive.parent)
                unpacked.add(archive)
        self._list()
        if deeper := sorted(set(self._ending_in(".zip")) - unpacked):
            raise InputError(f"{deeper[0]} is inside too many other zips; hand in one zip")

    def _run(self, run: Path, trees: dict[Path, ast.Module]) -> tuple[AgentName, Path | None]:
        """Return a run as an agent, and the file of its network if it has one."""
        network = checkpoint.config_of(RunFolder(run).read(lambda path, manifest: manifest)).network
        if not isinstance(network, KerasSettings):
            return AgentName(self._shown(run), str(run)), None
        files = [file for file, tree in trees.items() if network.function in sources.definitions(tree)]
        if not files:
            raise InputError(f"its run needs the network function {network.function}; hand in that .py file beside it")
        if len(files) > 1:
            names = ", ".join(map(self._shown, files))
            raise InputError(f"its run's network {network.function} could be that of {names}")
        function = f"{files[0]}:{network.function}"
        return AgentName(f"{self._shown(run)}+{function}", str(run), network=function), files[0]

    def _shown(self, path: Path) -> str:
        """Return a path as the student knows it, with the zip that it came from."""
        name = path.name if path == self.folder else str(path.relative_to(self.folder))
        return f"{name} in {self._zip_of[path]}" if path in self._zip_of else name

    def _why_empty(self) -> str:
        wanted = f"a function {PLAY}(boards), a class with act(boards), or a run folder"
        advice = [_ADVICE[_ending(file)] for file in self._files if _ending(file) in _ADVICE]
        if advice:
            return advice[0]
        if not self._files:
            return f"it is empty; hand in {wanted}"
        return f"there is no player in {listed([file.name for file in self._files])}; hand in {wanted}"

    def _ending_in(self, ending: str) -> list[Path]:
        return [file for file in self._files if _ending(file) == ending]

    def _list(self) -> None:
        """Find the runs and the files."""
        self._runs, self._files = [], [] if self._path.is_dir() else [self._path]
        for count, (place, folders, files) in enumerate(os.walk(self._path)):
            here = Path(place)
            checkpoints = [*RunFolder(here).checkpoints(), *RunFolder(here).checkpoints("best")]
            if RunFolder(here).checkpoints():
                self._runs.append(here)
            folders[:] = sorted(
                name for name in folders if not _is_clutter(here / name) and here / name not in checkpoints
            )
            self._files += [here / name for name in sorted(files) if not _is_clutter(here / name)]
            if count + len(self._files) > MAX_FILES:
                raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")

    def _unpack(self, archive: Path, folder: Path) -> None:
        """`ZipFile.extract` drops drives and `..`, makes no links, and writes no more than a member's stated size."""
        try:
            with zipfile.ZipFile(archive) as opened:
                for member in opened.infolist():
                    member.filename = _member_name(member)
                members = [one for one in opened.infolist() if not _CLUTTER & set(one.filename.lower().split("/"))]
                self._unpacked_bytes += sum(member.file_size for member in members)
                if self._unpacked_bytes > MAX_MEGABYTES * MEGABYTE or len(members) > MAX_FILES:
                    raise InputError(
                        f"unpacked, it is larger than the limit of {MAX_MEGABYTES} MB and {MAX_FILES:,} files"
                    )
                if any(member.flag_bits & 1 for member in members):
                    raise InputError(f"{archive.name} needs a password; hand in a zip without one")
                tops = {member.filename.lstrip("./").partition("/")[0].lower() for member in members}
                if any(path.name.lower() in tops for path in folder.iterdir()):
                    folder /= f"{archive.name}-unpacked"  # so that nothing is overwritten
                for member in members:
                    file = Path(opened.extract(member, folder))
                    if archive != self._path:
                        self._zip_of[file] = archive.name
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError):
            raise InputError(
                f"{archive.name} cannot be unpacked: it is damaged, or is not a zip; zip it again"
            ) from None
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{archive.name} cannot be unpacked: {error}") from None


def _member_name(member: zipfile.ZipInfo) -> str:
    """Some zips from Windows have backslashes, and macOS writes UTF-8 without setting the flag that says so."""
    name = member.filename.replace("\\", "/")
    if not member.flag_bits & 0x800:
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return name


def _opens_a_run(file: Path) -> bool:
    """Whether a file, or one of its helpers, calls `load_agent`."""
    nodes = [node for tree in sources.with_helpers(file).values() for node in ast.walk(tree)]
    return any(isinstance(node, ast.Call) and sources.last_word(node.func) == "load_agent" for node in nodes)


def _ending(file: Path) -> str:
    """The ending of a file's name, if it is one that a student may have meant as an entry."""
    return next((ending for ending in (".py", ".zip", *_ADVICE) if file.name.lower().endswith(ending)), "")


def _is_clutter(path: Path) -> bool:
    is_environment = os.path.isfile(path / "pyvenv.cfg")  # noqa: PTH113 (false if it may not be read)
    return path.name.startswith((".", "~$")) or path.name.lower() in _CLUTTER or is_environment
