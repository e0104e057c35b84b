"""A class's submissions, as a learning platform hands them over. This finds each one's agent, and runs nothing."""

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

from dqn_games.games.kind import plain_name
from dqn_games.networks.keras import KerasSettings
from dqn_games.players.candidates import PREFERRED, Candidate, Source, candidates
from dqn_games.players.spelling import Spelling
from dqn_games.records.notation import listed
from dqn_games.runs import stored
from dqn_games.runs.folder import RunFolder
from dqn_games.support import progress
from dqn_games.support.errors import InputError, describe, notice
from dqn_games.support.files import MEGABYTE

MAX_MEGABYTES = 500  # of one entry, unpacked
MAX_FILES = 10_000
_DEEPEST_ZIP = 3
_RUN_IN_A_ZIP = re.compile(r"step-\d+[/\\]manifest\.json$")
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "venv", "site-packages", "node_modules"}
_OTHER_ARCHIVE = "only a zip can be unpacked; hand in a .zip, a folder or a .py file"
_ADVICE = {
    ".ipynb": (
        f"a notebook cannot play; hand in a .py file with a function {PREFERRED}(boards), or a run folder with its "
        "network's .py file"
    ),
    ".py.txt": "its name ends in .py.txt; rename it so that it ends in .py",
    **dict.fromkeys([".rar", ".7z", ".tar.gz", ".tgz", ".tar"], _OTHER_ARCHIVE),
}
# Such as the folder `Ada Lovelace_4411_assignsubmission_file`, or the file `..._assignsubmission_file_me.py`.
_MOODLE = re.compile(r"(?P<student>.+)_(?P<number>\d+)_assignsubmission_(?P<kind>[a-z]+)_?(?P<file>.*)")
# Such as `lovelaceada_LATE_88124_5512002_me.py`.
_CANVAS = re.compile(r"(?P<student>[^_]+)_(?:LATE_|late_)?(?P<number>\d{3,})_(?P<upload>\d{3,})_(?P<file>.+)")
_UPLOADED_AGAIN = re.compile(r"-\d{1,2}(?=\.\w+$)")  # Canvas calls a second upload of me.py `me-1.py`


class Submission(NamedTuple):
    """One entry's agent, or the reason why it has none."""

    agent: Spelling | None = None
    problem: str = ""
    folder: Path | None = None  # messages give paths from here

    def relative(self, message: object) -> str:
        return str(message).replace(f"{self.folder}{os.sep}", "") if self.folder else str(message)


class _Upload(NamedTuple):
    """A file or a folder that a learning platform has named after its student."""

    path: Path
    student: str
    number: str  # the platform's, for that student
    own_name: str  # what the student called it
    order: int = 0  # higher for a later upload, where the platform tells
    is_text: bool = False  # it was typed into the platform's page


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
        notice(f"These are ignored, because an entry must be a folder, a zip or a .py file: {listed(others)}.")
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
            uploads.append(_Upload(path, match["student"], match["number"], own_name, is_text=match["kind"] != "file"))
    return uploads


def _canvas_uploads(paths: list[Path]) -> list[_Upload]:
    """Return none unless the names fit a class. Those like `lab_2026_001_ada.py` only look like Canvas's."""
    named = {path: _CANVAS.fullmatch(unicodedata.normalize("NFC", path.name)) for path in paths}
    matches = {path: match for path, match in named.items() if match}
    student_of = {match["number"]: match["student"] for match in matches.values()}
    are_several = len(set(student_of.values())) > 1
    share_a_number = any(student_of[match["number"]] != match["student"] for match in matches.values())
    if not are_several or share_a_number:
        return []
    uploads = []
    for path, match in sorted(matches.items(), key=lambda pair: int(pair[1]["upload"])):
        own_name = _UPLOADED_AGAIN.sub("", match["file"]) if _ending(path) in (".py", ".zip") else match["file"]
        uploads.append(_Upload(path, match["student"], match["number"], own_name, int(match["upload"])))
    return uploads


def _without_replaced(uploads: list[_Upload]) -> list[_Upload]:
    """Where a student has uploaded a file again, only the last upload counts."""
    last = {upload.own_name: upload for upload in uploads}
    replaced = [upload for upload in uploads if upload.order < last[upload.own_name].order]
    for upload in replaced:
        notice(f"{upload.path.name} is ignored, because {last[upload.own_name].path.name} was uploaded later.")
    return [upload for upload in uploads if upload not in replaced]


@contextlib.contextmanager
def _submission_of(uploads: list[_Upload]) -> Iterator[Submission]:
    """Give one student's entry. Their files are copied to one folder, under the names by which they use each other."""
    uploads = _without_replaced([upload for upload in uploads if not upload.is_text] or uploads)
    with contextlib.ExitStack() as stack:
        if len(uploads) == 1 and uploads[0].path.is_dir():
            yield stack.enter_context(submission_at(uploads[0].path))
            return
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="dqn-games-", ignore_cleanup_errors=True))
        folder = Path(scratch, plain_name(uploads[0].student)[:30] or "entry")
        try:
            _gather(uploads, folder)
        except OSError as error:
            yield Submission(problem=describe(error))
        else:
            yield stack.enter_context(submission_at(folder))


def _gather(uploads: list[_Upload], folder: Path) -> None:
    folder.mkdir()
    for upload in uploads:
        name = upload.path.name if (folder / upload.own_name).exists() else upload.own_name
        if upload.path.is_dir():
            shutil.copytree(upload.path, folder / name)
        else:
            shutil.copyfile(upload.path, folder / name)
    # Data called w-1.npy may be the student's own name, or Canvas's for w.npy. It is given both.
    for file in sorted(folder.iterdir()):
        first_name = folder / _UPLOADED_AGAIN.sub("", file.name)
        if file.is_file() and not _ending(file) and not first_name.exists():
            shutil.copyfile(file, first_name)


@contextlib.contextmanager
def submission_at(path: Path) -> Iterator[Submission]:
    """Give the entry that one folder, zip or .py file holds."""
    progress.report()
    with tempfile.TemporaryDirectory(prefix="dqn-games-", ignore_cleanup_errors=True) as scratch:
        entry = _Entry(path.absolute(), Path(scratch))
        try:
            agent, problem = entry.agent(), ""
        except (InputError, OSError) as error:
            agent, problem = None, describe(error)
        submission = Submission(agent, folder=entry.folder)
        yield submission._replace(problem=submission.relative(problem))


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
        self._unpacked_bytes = 0

    def agent(self) -> Spelling:
        if self._path.is_dir():
            self._list(self._path)
        else:
            self._files = [self._path]
        for depth in range(_DEEPEST_ZIP):
            zips = self._ending_in(".zip")
            if self._ending_in(".py"):  # a platform takes no folders, so a run comes zipped beside its code
                zips = [archive for archive in zips if _holds_a_run(archive)]
            if not zips or self._runs:
                break
            old_folder = self.folder
            beside = [file for file in self._files if file not in zips] if self._ending_in(".py") else []
            # A notice about a run gives its path, which should say whose it is.
            self.folder = self._scratch / f"{plain_name(entry_name(self._path))[:30]}-{depth}"
            self._files = []
            for archive in zips:
                self._unpack(archive, self.folder if len(zips) == 1 else self.folder / archive.name)
            for file in filter(Path.is_file, beside):
                copy = self.folder / file.relative_to(old_folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
            self._list(self.folder)
        return self._chosen()

    def _chosen(self) -> Spelling:
        sources, unreadable = [], []
        for file in self._ending_in(".py"):
            try:
                sources.append(Source.read(file))
            except InputError as error:
                unreadable.append(error)
        players = candidates(sources)
        if self._runs or unreadable:  # then a function that merely has one parameter is a helper
            players = [player for player in players if player.is_sure]
        if len(players) == 1 and (players[0].name == PREFERRED or not self._runs or _opens_a_run(players[0])):
            return _spelling_of(players[0])
        if len(self._runs) == 1 and not players:
            return self._run(self._runs[0], sources, unreadable)
        if players or self._runs:
            names = [f"{player.file}:{player.name}" for player in players]
            names += [f"the run {run if run != self.folder else run.name}" for run in self._runs]
            advice = f"name the player `{PREFERRED}`, or hand in only one"
            if any(player.name == PREFERRED for player in players):
                advice = f"hand in only one file with a `{PREFERRED}`"
            raise InputError(f"it could be any of {listed(names)}; {advice}")
        if unreadable:
            raise unreadable[0]
        raise InputError(self._why_empty())

    def _run(self, run: Path, sources: list[Source], unreadable: list[InputError]) -> Spelling:
        network = stored.config_of(RunFolder(run).read(lambda path, manifest: manifest)).network
        if not isinstance(network, KerasSettings):
            return Spelling(str(run), str(run))
        files = [source.file for source in sources if network.function in source.definitions()]
        if not files and unreadable:
            raise unreadable[0]
        if not files:
            raise InputError(f"its run needs the network function {network.function}; hand in that .py file beside it")
        if len(files) > 1:
            raise InputError(f"its run's network {network.function} could be that of {listed(list(map(str, files)))}")
        function = f"{files[0]}:{network.function}"
        return Spelling(f"{run}+{function}", str(run), network=function)

    def _why_empty(self) -> str:
        wanted = f"a function {PREFERRED}(boards), a class with act(boards), or a run folder"
        advice = [_ADVICE[_ending(file)] for file in self._files if _ending(file) in _ADVICE]
        if advice:
            return advice[0]
        if not self._files:
            return f"it is empty; hand in {wanted}"
        return f"there is no player in {listed([file.name for file in self._files])}; hand in {wanted}"

    def _ending_in(self, ending: str) -> list[Path]:
        return [file for file in self._files if _ending(file) == ending]

    def _list(self, top: Path) -> None:
        """Find the runs and the files under `top`."""
        for count, (place, folders, files) in enumerate(os.walk(top)):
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
                for member in members:
                    opened.extract(member, folder)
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


def _holds_a_run(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as opened:
            return any(_RUN_IN_A_ZIP.search(name) for name in opened.namelist())
    except (zipfile.BadZipFile, OSError, RuntimeError, ValueError):
        return False


def _opens_a_run(player: Candidate) -> bool:
    return b"load_agent" in player.file.read_bytes()


def _spelling_of(player: Candidate) -> Spelling:
    text = f"{player.file}:{player.name}"
    return Spelling(text, text, player=(player.file, player.name))


def _ending(file: Path) -> str:
    """The ending of a file's name, if it is one that a student may have meant as an entry."""
    return next((ending for ending in (".py", ".zip", *_ADVICE) if file.name.lower().endswith(ending)), "")


def _is_clutter(path: Path) -> bool:
    is_environment = os.path.isfile(path / "pyvenv.cfg")  # noqa: PTH113 (false if it may not be read)
    return path.name.startswith((".", "~$")) or path.name.lower() in _CLUTTER or is_environment
