"""Imports a user's file, only ever from a name that they typed.

A file is imported under its real module name, with its folder on `sys.path`. Python keeps one module for each name, so
each `load` first sets aside the modules of earlier loads. Code that has loaded keeps the modules that it imported then.
Only an import that happens later, inside a function, could get another folder's module, and that case is refused.
"""

import contextlib
import filecmp
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from dqn_games.own import calls
from dqn_games.own.sources import late_imports, with_helpers
from dqn_games.support.errors import InputError, notice, unknown
from dqn_games.support.files import user_path

_folders: list[str] = []  # those that loads have added to `sys.path`
_module_names: set[str] = set()  # the top-level names in `sys.modules` that loads have filled
_late_imports: dict[str, Path] = {}  # by name, each module that loaded code imports inside a function
_files: dict[Path, list[Path]] = {}  # for each loaded file, itself and its helpers


def split_name(text: str) -> tuple[Path, str] | None:
    """Return the two halves of FILE.py:Name, if `text` has that form."""
    file, _, name = text.strip().rpartition(":")
    return (user_path(file), name) if file.lower().endswith(".py") else None


def load(path: Path) -> ModuleType:
    """Import a file, and the helpers beside it that it imports, as they are on disk now."""
    if not os.path.isfile(path):  # noqa: PTH113 (false for any impossible path)
        raise InputError(f"there is no file {path}")
    file, working_directory = path.absolute(), _working_directory()
    trees = with_helpers(path)
    _files[file] = [helper.absolute() for helper in trees]
    calls.shown_names.update({str(helper.absolute()): str(helper) for helper in trees})
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    late_names = {name for tree in trees.values() for name in late_imports(tree)}
    late_helpers = _checked_late_imports(file.parent, late_names)
    with _imports_beside(file, late_helpers), calls.blame(path):
        sys.modules.setdefault(file.stem, module)  # a file called random.py does not replace the library
        exec(compile(trees[path], file, "exec"), vars(module))
    if (now := _working_directory()) != working_directory:
        notice(f"{path} has changed the working directory. Relative paths, such as a run's, now start in {now}.")
    return module


def member(path: Path, name: str, what: str) -> Any:
    """Load a file, and return its function, class or object of that name."""
    return member_of(load(path), name, what)


def member_of(module: ModuleType, name: str, what: str) -> Any:
    """Return a loaded file's member. `what` says what is looked for, such as "game class"."""
    if name not in vars(module):
        theirs = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        problem = unknown(what, name, theirs) if theirs else f"it defines no {what}"
        raise InputError(f"{calls.shown_names[str(module.__file__)]}: {problem}")
    return vars(module)[name]


def sources(path: Path) -> dict[str, bytes]:
    """Return a file that has been loaded, and its helpers, by their paths from its folder."""
    folder = path.absolute().parent
    files = [file for file in _files[path.absolute()] if file.is_relative_to(folder)]
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def callers_path() -> list[str]:
    """Return `sys.path` without the folders of users' files."""
    return [entry for entry in sys.path if entry not in _folders]


def users_modules() -> set[ModuleType]:
    """Return the imported modules that are single files of a user's, whoever imported them."""
    names = [name for name in list(sys.modules) if "." not in name and not _is_library(name)]
    modules = {sys.modules[name] for name in names}
    return {module for module in modules if module.__name__ in names and not hasattr(module, "__path__")}


@contextlib.contextmanager
def _imports_beside(file: Path, late: set[str]) -> Iterator[None]:
    """Inside the block, imports look beside the file first, and find no module of an earlier load.

    Afterwards the new modules stay, and the folder stays on `sys.path`, at the end where it hides no library.
    """
    beside = {entry.stem for entry in file.parent.iterdir() if entry.suffix in (".py", "")}
    in_the_way = {name for name in (beside | _module_names) & set(sys.modules) if not _is_library(name)}
    set_aside = _take_modules(in_the_way)
    usual_path, usual_modules, wrote_no_bytecode = callers_path(), set(sys.modules), sys.dont_write_bytecode
    sys.path[:] = [str(file.parent), *usual_path]
    sys.dont_write_bytecode = True  # Python would take __pycache__ for a file that is edited within the same second
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        places = {name: _place_of(name) for name in set(sys.modules) - usual_modules if "." not in name}

        # The file may have added folders of its own to the path. The modules from those are the user's too.
        added = [entry for entry in sys.path if entry not in usual_path]
        _folders[:] = dict.fromkeys([*added, *_folders])
        sys.path[:] = [*usual_path, *_folders]
        roots = [file.parent, *(Path(entry).absolute() for entry in added)]
        new = {name: place for name, place in places.items() if place and place.parent in roots}
        _files[file] += filter(Path.is_file, new.values())

        # The caller keeps the modules that it has imported, and can still import those on its own path.
        callers = in_the_way - _module_names - late
        callers |= {name for name, place in new.items() if _differ(place, _find(name, usual_path))}
        _take_modules(callers)
        filled = (new.keys() | late) - callers
        _module_names.update(filled)
        sys.modules.update({name: module for name, module in set_aside.items() if _top(name) not in filled})


def _checked_late_imports(folder: Path, names: set[str]) -> set[str]:
    """Return the folder's own modules among `names`. Refuse it if a late import could get another folder's module."""
    beside = {name: _find(name, [str(folder)]) for name in names | _late_imports.keys()}
    own = {name: place for name, place in beside.items() if place and not _is_library(name)}
    for name, place in own.items():
        callers = None if name in _module_names else _place_of(name)
        for other in (_late_imports.get(name), callers or _find(name, callers_path())):
            if _differ(place, other):
                raise InputError(
                    f"{place} and {other} have one name, and one of them is imported inside a function, where Python "
                    "could give the other; move that import to the top of its file, or rename one of the two"
                )
    _late_imports.update(own)
    return names & own.keys()


def _take_modules(names: set[str]) -> dict[str, ModuleType]:
    """Remove these top-level modules, and their submodules, from `sys.modules`."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _top(name) in names}


def _top(name: str) -> str:
    return name.partition(".")[0]


def _place_of(name: str) -> Path | None:
    """Return the file, or the package's folder, of an imported module."""
    members = getattr(sys.modules.get(name), "__dict__", {})
    place = next(iter(members.get("__path__", ())), members.get("__file__"))
    return Path(place) if place else None


def _find(name: str, folders: Sequence[str]) -> Path | None:
    """Return the file, or the package's folder, that an import would find in these folders."""
    spec = PathFinder.find_spec(name, folders)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(place) if place else None


def _differ(one: Path, other: Path | None) -> bool:
    """Say whether `other` is there, and is neither `one` nor a copy of it."""
    return other is not None and other.exists() and not one.samefile(other) and not filecmp.cmp(one, other, False)


def _is_library(name: str) -> bool:
    """Say whether a module of this name has been imported that is Python's own, ours or an installed package's."""
    if name not in sys.modules:
        return False
    place = _place_of(name)
    return place is None or calls.is_library_file(str(place)) or name in sys.stdlib_module_names or name == "__main__"


def _working_directory() -> Path | None:
    try:
        return Path.cwd()
    except OSError:  # it has been deleted
        return None
