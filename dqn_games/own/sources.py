"""Reads users' Python files without running them, to learn what they define and which files they import."""

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from dqn_games.support.errors import InputError
from dqn_games.support.files import read_bytes

_MAX_MEGABYTES = 100  # Kaggle's agents hold their weights
_ENTRY_POINT = re.compile(r"([\w.]+):\w+")  # such as "grid:Grid", which Gymnasium imports when it makes a copy


def parse(file: Path) -> ast.Module:
    """Return a file's syntax tree. If it is not Python, the InputError says where."""
    data = read_bytes(file, _MAX_MEGABYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data)
    except SyntaxError as error:
        if "utf-8" in error.msg.lower() or "null bytes" in error.msg:  # as in Windows' ANSI and UTF-16
            raise InputError(f"{file} is not UTF-8 text; save it again with the encoding UTF-8") from None
        place = f"{file}, line {error.lineno}" if error.lineno else file
        raise InputError(f"{place}: {type(error).__name__}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{file} is not Python source; save it as UTF-8 text") from None


def definitions(code: ast.AST) -> dict[str, ast.AST]:
    """Return, by name, the functions, classes and assigned values that importing this code defines."""
    found: dict[str, ast.AST] = {}
    for node in ast.iter_child_nodes(code):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found |= {target.id: node.value for target in targets if isinstance(target, ast.Name)}
        elif isinstance(node, ast.If) and "__main__" in ast.dump(node.test):
            continue
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            found |= definitions(node)
    return found


def with_helpers(file: Path) -> dict[Path, ast.Module]:
    """Return the syntax trees of a file and of its helpers: the files beside it that it imports, directly or not."""
    trees: dict[Path, ast.Module] = {}
    waiting = [file]
    while waiting:
        importer = waiting.pop()
        if importer in trees:
            continue
        trees[importer] = parse(importer)
        for name in _imported_names(trees[importer]):
            dots = len(name) - len(name.lstrip("."))
            place = importer.parents[min(dots, len(importer.parents)) - 1] if dots else file.parent
            for part in filter(str.isidentifier, name.split(".")):
                place = place / part
                waiting += filter(Path.is_file, [place.with_suffix(".py"), place / "__init__.py"])
    return trees


def late_imports(tree: ast.Module) -> set[str]:
    """Return the top-level modules that this code may import after it has loaded, such as inside a function."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    names = [name for function in functions for name in _imported_names(function)]
    return {name.partition(".")[0] for name in [*names, *_entry_points(tree)]} - {""}


def _imported_names(code: ast.AST) -> Iterator[str]:
    """Yield each dotted name that the code imports. A relative one begins with dots."""
    yield from _entry_points(code)
    for node in ast.walk(code):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + alias.name for alias in node.names)
        elif isinstance(node, ast.Call) and last_word(node.func) in ("import_module", "__import__"):
            yield from (str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant))


def _entry_points(code: ast.AST) -> list[str]:
    texts = [node.value for node in ast.walk(code) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [match[1] for match in map(_ENTRY_POINT.fullmatch, texts) if match]


def words_in(code: ast.AST) -> list[str]:
    """Return the names of the variables, attributes and functions in this code, in the order of their lines."""
    nodes = [node for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute | ast.FunctionDef)]
    nodes.sort(key=lambda node: (node.lineno, node.col_offset))
    return [node.name if isinstance(node, ast.FunctionDef) else last_word(node) for node in nodes]


def last_word(expression: ast.AST) -> str:
    """Return the `name` of `name` or of `module.name`."""
    return str(getattr(expression, "attr", getattr(expression, "id", "")))
