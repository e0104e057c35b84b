"""Copies the package's own source into one file, so that an exported agent runs the same code as `load_agent`'s.

The copy starts from a few functions and classes, and follows every name that they use. A class keeps only the members
that copied code names after a dot. So the file has the code that plays, and none of the code that trains.
"""

import ast
import importlib
import inspect
import sys
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any

from dqn_games.support.errors import InputError

LIBRARIES = {"numpy", "cv2", *sys.stdlib_module_names}
"""These are all that an exported file may import."""

_Import = ast.Import | ast.ImportFrom
_ANNOTATIONS = ("annotation", "returns")  # the parts of a syntax tree that only name types


class CopiedCode:
    """This collects definitions. One in `stand_ins` replaces any other of its name. No member in `left_out` is kept."""

    def __init__(self, stand_ins: ModuleType, left_out: Collection[str]) -> None:
        self._stand_ins, self._left_out = stand_ins, set(left_out)
        self.imports = {"from types import SimpleNamespace", "from typing import Any", "import numpy as np"}
        self._definitions: dict[str, tuple[ModuleType, ast.stmt]] = {}
        self._type_names: set[str] = set()  # those in annotations, which need no definition
        self._namespaces: dict[str, set[str]] = defaultdict(set)  # for `rules.copied`, "rules" has "copied"
        self._attributes: set[str] = set()  # every name after a dot, except after `self.`
        self._asked_of: dict[type, set[str]] = {}  # for each class that has objects, the names after its `self.`
        self._constructed: set[type] = set()
        self._members: dict[str, set[ast.stmt]] = defaultdict(set)  # by class name, those that are kept
        self._looked_up: set[tuple[type, str]] = set()

    def add(self, thing: Any) -> str:
        """Copy a function or a class that the file will call. Return its name."""
        self._copy(sys.modules[thing.__module__], thing.__name__)
        if isinstance(thing, type):
            self._construct(thing)
        return str(thing.__name__)

    def add_whole(self, kind: type) -> None:
        """Copy a class with all of its members, for a user's code that may call any."""
        self.add(kind)
        self._asked_of[kind] |= _members_of(kind).keys()

    def add_class_of(self, thing: object, *members: str) -> str:
        """Copy the class of an object that is stored ready-made, with these members. Return the class's name."""
        kind = type(thing)
        self._copy(sys.modules[kind.__module__], kind.__name__)
        self._asked_of.setdefault(kind, set()).update(members)
        return kind.__name__

    def add_inner(self, function: FunctionType) -> str:
        """Return the source of a lambda, or of a function inside another. The names that it uses are copied."""
        module, code = sys.modules[function.__module__], function.__code__
        functions = [node for node in ast.walk(_tree(module)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
        [node] = [node for node in functions if node.lineno == code.co_firstlineno]
        self._follow(node, module)
        if isinstance(node, ast.Lambda):
            return f"return {ast.get_source_segment(_source(module), node)}"
        return f"{textwrap.dedent(_lines(module, node))}\nreturn {node.name}"

    def attributes_of(self, thing: object) -> list[str]:
        """Return the names of an object's data that the code reads. A property counts, and is stored as its value."""
        kind = type(thing)
        asked = (self._attributes | self._asked_of[kind]) - self._left_out
        return sorted(name for name in asked if name in vars(thing) or self._is_stored_property(kind, name))

    def complete(self) -> None:
        """Copy the members that are asked for, and then those that they ask for, until none is missing."""
        while True:
            asked = {(kind, name) for kind, own in self._asked_of.items() for name in own | self._attributes}
            missing = asked - self._looked_up
            if not missing:
                return
            self._looked_up |= missing
            for kind, name in missing:
                if name not in self._left_out and not self._is_stored_property(kind, name):
                    self._keep_member(kind, name)

    def text(self) -> str:
        """Return the definitions. Each comes after those that it needs in order to be defined."""
        texts = {name: self._text_of(module, node) for name, (module, node) in self._definitions.items()}
        for name, members in self._namespaces.items():
            arguments = ", ".join(f"{member}={member}" for member in sorted(members))
            texts[name] = f"{name} = SimpleNamespace({arguments})"
        ordered = [" = ".join([*sorted(self._type_names), "Any"])]

        def place(name: str) -> None:
            if text := texts.pop(name, None):
                for needed in _names_outside_functions(ast.parse(text)):
                    place(needed)
                if text not in ordered:  # one line may define several names
                    ordered.append(text)

        for name in sorted(texts):
            place(name)
        return "\n\n\n".join(ordered)

    def _copy(self, module: ModuleType, name: str) -> None:
        """Copy what a name means in a module, or the import that gives it."""
        node = _top_level(module).get(name)
        if node is None:  # the name is local, or Python's own
            return
        if self._has_stand_in(name):
            module, node = self._stand_ins, _top_level(self._stand_ins)[name]
        if isinstance(node, _Import):
            self._import(node, name)
        elif name not in self._definitions:
            self._definitions[name] = module, node
            for part in [*node.decorator_list, *node.bases] if isinstance(node, ast.ClassDef) else [node]:
                self._follow(part, module)
            if module is self._stand_ins and isinstance(node, ast.ClassDef):
                self.add_whole(vars(module)[name])
        elif self._definitions[name][1] is not node:
            raise InputError(f"it needs two functions that are both called {name}")

    def _import(self, node: _Import, name: str) -> None:
        [alias] = [alias for alias in node.names if _bound_name(alias) == name]
        library = _library_of(node)
        if library == "dqn_games" and isinstance(node, ast.ImportFrom):
            self._copy(importlib.import_module(str(node.module)), name)
        elif library not in LIBRARIES:
            raise InputError(f"it needs {library}")
        elif isinstance(node, ast.ImportFrom):
            self.imports.add(f"from {node.module} import {ast.unparse(alias)}")
        else:
            self.imports.add(f"import {ast.unparse(alias)}")

    def _follow(self, node: ast.AST, module: ModuleType, owner: type | None = None) -> None:
        """Copy whatever a piece of code names. In a method, `owner` is the class of `self`."""
        match node:
            case ast.Attribute(ast.Name("self"), attribute) if owner:
                self._asked_of[owner].add(attribute)
            case ast.Attribute(ast.Name(name), attribute) if _is_our_module(vars(module).get(name)):
                self._namespaces[name].add(attribute)
                self._copy(vars(module)[name], attribute)
            case ast.Attribute(ast.Name("np")):
                pass
            case ast.Attribute(attr=attribute):
                self._attributes.add(attribute)
            case ast.Name(name):
                self._copy(module, name)
            case ast.Call(ast.Name(name)) if _is_our_class(vars(module).get(name)):
                self.add(vars(module)[name])
        for field, child in _children(node):
            if field in _ANNOTATIONS:
                self._follow_annotation(child, module)
            else:
                self._follow(child, module, owner)

    def _follow_annotation(self, annotation: ast.AST, module: ModuleType) -> None:
        for name in _names_outside_functions(annotation):
            node = _top_level(module).get(name)
            if self._has_stand_in(name) or (isinstance(node, _Import) and _library_of(node) in LIBRARIES):
                self._copy(module, name)
            elif node is not None:
                self._type_names.add(name)

    def _construct(self, kind: type) -> None:
        """A class that the file calls keeps its fields and its special methods, such as `__init__`."""
        if kind in self._constructed:
            return
        self._constructed.add(kind)
        asked = self._asked_of.setdefault(kind, set())
        for base in filter(_is_our_class, kind.__mro__):
            members = _members_of(base).items()
            asked |= {name for name, node in members if name.startswith("__") or isinstance(node, ast.AnnAssign)}

    def _keep_member(self, kind: type, name: str) -> None:
        """Keep the member that Python would find for an object of this class, and any that `super()` leads to."""
        for base in filter(_is_our_class, kind.__mro__):
            node = _members_of(base).get(name)
            if node is None or (name not in vars(base) and kind not in self._constructed):
                continue
            self._members[base.__name__].add(node)
            self._follow(node, sys.modules[base.__module__], kind)
            if f"super().{name}" not in ast.unparse(node):
                return

    def _is_stored_property(self, kind: type, name: str) -> bool:
        member = inspect.getattr_static(kind, name, None)
        return isinstance(member, property | cached_property) and kind not in self._constructed

    def _has_stand_in(self, name: str) -> bool:
        node = _top_level(self._stand_ins).get(name)
        return node is not None and not isinstance(node, _Import)

    def _text_of(self, module: ModuleType, node: ast.stmt) -> str:
        if not isinstance(node, ast.ClassDef):
            return _lines(module, node)
        heading = _source(module).split("\n")[_first_line(node) - 1 : node.lineno]
        docstring = node.body[:1] if ast.get_docstring(node) else []
        kept = [member for member in node.body if member in self._members[node.name]]
        body = [_lines(module, member) for member in [*docstring, *kept]]
        return "\n".join(heading) + "\n" + "\n\n".join(body or ["    pass"])


@cache
def _source(module: ModuleType) -> str:
    return inspect.getsource(module)


@cache
def _tree(module: ModuleType) -> ast.Module:
    return ast.parse(_source(module))


@cache
def _top_level(module: ModuleType) -> dict[str, ast.stmt]:
    return _by_name(_tree(module).body)


@cache
def _members_of(kind: type) -> dict[str, ast.stmt]:
    node = _top_level(sys.modules[kind.__module__])[kind.__name__]
    assert isinstance(node, ast.ClassDef)
    return _by_name(node.body)


def _by_name(statements: list[ast.stmt]) -> dict[str, ast.stmt]:
    """Return, for each name that these statements define or import, the one that does so."""
    found: dict[str, ast.stmt] = {}
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, _Import):
            found |= dict.fromkeys(map(_bound_name, node.names), node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                found |= dict.fromkeys(_names_outside_functions(target), node)
    return found


def _children(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield each node directly below this one, with the name of the field that holds it."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield field, child


def _names_outside_functions(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    for field, child in _children(node):
        if not (field == "body" and isinstance(node, ast.FunctionDef | ast.Lambda)):
            yield from _names_outside_functions(child)


def _lines(module: ModuleType, node: ast.stmt) -> str:
    return "\n".join(_source(module).split("\n")[_first_line(node) - 1 : node.end_lineno])


def _first_line(node: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return decorators[0].lineno if decorators else node.lineno


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _library_of(node: _Import) -> str:
    dotted_name = str(node.module) if isinstance(node, ast.ImportFrom) else node.names[0].name
    return dotted_name.partition(".")[0]


def is_ours(thing: Any) -> bool:
    """Return whether a function or a class is one of the package's."""
    return str(getattr(thing, "__module__", "")).startswith("dqn_games.")


def _is_our_class(thing: object) -> bool:
    return isinstance(thing, type) and is_ours(thing)


def _is_our_module(thing: object) -> bool:
    return isinstance(thing, ModuleType) and thing.__name__.startswith("dqn_games.")
