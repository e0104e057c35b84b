"""Gives each user's file its own copy of the modules beside it.

Python keeps one module for each name, in `sys.modules`. But two students may each have a `helper.py`, and may import
it at any time, even in the middle of a game. So a user's code runs with an `__import__` of its own, which looks beside
that user's file and keeps what it finds to itself.
"""

import builtins
import contextlib
import importlib.util
import inspect
import os
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

shown_names: dict[str, str] = {}
"""Each file of users' code that has run, and what a message calls it."""


class Script:
    """One run of a user's file, and the modules that it has imported from beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.absolute().parent
        self.modules: dict[str, ModuleType] = {}
        self._usual_path = set(sys.path)
        self._builtins = {**vars(builtins), "__import__": self._import, "open": self._open}
        self._importing = threading.RLock()

    def run(self, module: ModuleType, file: Path) -> None:
        """Run a file as `module`. No __pycache__ is read or written."""
        beside = file.is_relative_to(self.folder)
        shown_names[str(file)] = str(self.path.parent / file.relative_to(self.folder) if beside else file)
        vars(module).update(__file__=str(file), __builtins__=self._builtins)
        exec(compile(file.read_bytes(), file, "exec"), vars(module))

    def owns(self, name: str) -> bool:
        """Whether importing `name` means one of this user's modules."""
        top = name.partition(".")[0]
        if top in self.modules:
            return True
        if top in sys.modules and _is_library(top):
            return False
        spec = PathFinder.find_spec(top, self._folders())
        # A folder without __init__.py, such as one of data, does not hide a library.
        return spec is not None and (spec.has_location or not _is_library(top))

    def module(self, name: str) -> ModuleType:
        """Return this user's module of that name, which is run the first time."""
        with self._importing:
            parent_name, _, last = name.rpartition(".")
            parent = self.module(parent_name) if parent_name else None
            if name not in self.modules:
                self._load(name, getattr(parent, "__path__", []) if parent else self._folders())
                if parent:
                    setattr(parent, last, self.modules[name])
            return self.modules[name]

    def _load(self, name: str, folders: Sequence[str]) -> None:
        found = PathFinder.find_spec(name.rpartition(".")[2], folders)
        if found is None:
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
        spec = importlib.util.spec_from_file_location(name, found.origin) if found.origin else None
        is_plain_folder = spec is None  # it has no __init__.py
        if spec is None:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [str(Path(folder, found.name)) for folder in folders]
        module = self.modules[name] = importlib.util.module_from_spec(spec)
        top = name.partition(".")[0]
        if not _is_library(top):
            _StandIn.offer(name, module)
        try:
            if isinstance(spec.loader, SourceFileLoader):
                self.run(module, Path(spec.loader.path))
            elif spec.loader and not is_plain_folder:  # a compiled module
                spec.loader.exec_module(module)
        except BaseException:
            del self.modules[name]
            raise
        finally:
            # A notebook may have a module of this name too, which it has yet to import.
            usual = PathFinder.find_spec(top, [entry for entry in sys.path if entry in self._usual_path])
            if usual and usual.origin != found.origin and isinstance(sys.modules.get(name), _StandIn):
                del sys.modules[name]

    def _folders(self) -> list[str]:
        """The file's folder, and any inside it that the user's code has added to `sys.path`."""
        added = [Path(entry).resolve() for entry in sys.path if entry not in self._usual_path]
        inside = [entry for entry in added if entry.is_relative_to(self.folder.resolve())]
        return [str(folder) for folder in (self.folder, *inside)]

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """What an import statement calls in this user's code."""
        if level:
            name = importlib.util.resolve_name("." * level + name, (globals or {}).get("__package__"))
        if not self.owns(name):
            if isinstance(sys.modules.get(name.partition(".")[0]), _StandIn):  # it is another user's
                raise ModuleNotFoundError(f"No module named '{name}'", name=name)
            return builtins.__import__(name, globals, locals, fromlist or ())
        module = self.module(name)
        if fromlist == []:  # only C code such as pickle's passes a list, and it then looks in `sys.modules`
            _StandIn.offer(name, module)
        if not fromlist:
            return self.module(name.partition(".")[0])
        wanted = getattr(module, "__all__", ()) if "*" in fromlist else fromlist
        for member in wanted:
            if not hasattr(module, member) and PathFinder.find_spec(member, getattr(module, "__path__", [])):
                setattr(module, member, self.module(f"{name}.{member}"))
        return module

    def _open(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        """`open`, which also finds a file to read beside the user's code."""
        missing = isinstance(file, str | Path) and "r" in mode and not os.path.exists(file)  # noqa: PTH110
        if missing and os.path.exists(self.folder / file):  # noqa: PTH110 (false for any impossible path)
            file = self.folder / file
        return open(file, mode, *args, **kwargs)  # noqa: PTH123


class _StandIn(ModuleType):
    """What `sys.modules` holds under the name of a user's module, for libraries such as pickle that look there.

    It passes everything on to the module of the user whose code is running.
    """

    latest: dict[str, ModuleType] = {}  # noqa: RUF012 (by name, for when no such user's code is running)

    @classmethod
    def offer(cls, name: str, module: ModuleType) -> None:
        cls.latest[name] = module
        sys.modules.setdefault(name, cls(name))

    def __getattribute__(self, attribute: str) -> Any:
        if attribute in ("__class__", "__file__"):  # `inspect` asks every module for these, which must not run any
            return getattr(_StandIn.latest[super().__getattribute__("__name__")], attribute)
        return getattr(_meant_by(self), attribute)

    def __setattr__(self, attribute: str, value: Any) -> None:
        setattr(_meant_by(self), attribute, value)


class _Finder:
    """Serves a library that imports a user's module by name, as `importlib.import_module` does."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        script = _running_script()
        if script is None or _is_library(name.partition(".")[0]) or not script.owns(name):
            return None
        return ModuleSpec(name, self, loader_state=script)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes an empty module, which `exec_module` replaces."""

    def exec_module(self, empty: ModuleType) -> None:
        assert empty.__spec__
        name, script = empty.__name__, empty.__spec__.loader_state
        sys.modules[name] = _StandIn(name)
        _StandIn.offer(name, script.module(name))


def start_script(path: Path) -> Script:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
    importlib.invalidate_caches()
    return Script(path)


def _meant_by(stand_in: ModuleType) -> ModuleType:
    name = ModuleType.__getattribute__(stand_in, "__name__")
    script = _running_script()
    if script and script.owns(name):
        with contextlib.suppress(ModuleNotFoundError):
            return script.module(name)
    return _StandIn.latest[name]


def _running_script() -> Script | None:
    """The innermost user's code among the calls that led here."""
    frame = inspect.currentframe()
    while frame:
        owner = getattr(frame.f_builtins.get("__import__"), "__self__", None)
        if isinstance(owner, Script):
            return owner
        frame = frame.f_back
    return None


def _is_library(name: str) -> bool:
    """Whether this top-level name is Python's own or an installed package's."""
    if name in sys.stdlib_module_names or name in ("dqn_games", "__main__"):
        return True
    if name in sys.modules and not isinstance(sys.modules[name], _StandIn):
        file = getattr(sys.modules[name], "__file__", None)
        return file is None or _is_installed(file)
    spec = PathFinder.find_spec(name, [entry for entry in sys.path if _is_installed(entry)])
    return spec is not None and spec.has_location


def _is_installed(path: str) -> bool:
    return "site-packages" in str(path) or "dist-packages" in str(path)
