"""The benchmarks are run by hand, so a change to the package could break one unseen."""

import ast

import pytest

from tests.support import ROOT


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "benchmarks").glob("*.py")))
def test_what_a_benchmark_imports_from_the_package_exists(name):
    for node in ast.walk(ast.parse((ROOT / "benchmarks" / name).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("dqn_games"):
            exec(ast.unparse(node), {})  # raises ImportError
