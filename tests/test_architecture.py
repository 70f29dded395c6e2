"""core/ and dialects/ stay pure: no I/O, no clock, no randomness, and no import of code that has them."""

import ast
from pathlib import Path

import pytest

import spliceway

PACKAGE = Path(spliceway.__file__).parent
PURE_LIBRARIES = """__future__ abc base64 binascii bisect collections contextlib dataclasses difflib email
    enum functools graphlib hashlib itertools json jsonschema math msgspec operator re referencing string typing
    unicodedata urllib.parse"""
PURE_OWN = "core dialects config.base config.quirks config.schema config.target"
ALLOWED = (*PURE_LIBRARIES.split(), *(f"spliceway.{name}" for name in PURE_OWN.split()))


@pytest.mark.parametrize("folder", ["core", "dialects"])
def test_no_io(folder):
    found, files = [], list((PACKAGE / folder).rglob("*.py"))
    for path in files:
        for node in ast.walk(ast.parse(path.read_text())):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) else []
            found += [(path.name, m) for m in modules if not any(f"{m}.".startswith(f"{ok}.") for ok in ALLOWED)]
            called = getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
            if called in ("open", "print", "input", "__import__") or isinstance(node, ast.Await | ast.AsyncFunctionDef):
                found.append((path.name, node.lineno))
    assert files
    assert not found
