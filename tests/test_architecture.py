"""The rules in docs/architecture.md, checked on the source."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import spliceway
from spliceway.dialects.registry import DIALECTS

PACKAGE = Path(spliceway.__file__).parent
ROOT = Path(__file__).parents[1]

LAYERS = [
    "errors sockets wire",
    "config.base config.quirks config.schema config.settings config.target",
    "routing",
    "dialects facts",
    "splice telemetry upstream",
    "config relay",
    "server",
    "cli",
    "__main__",
]
"""A part may import itself and the lines above its own. A module belongs to the longest name that fits it."""
PURE = ("routing", "dialects", "splice")
PURE_LIBRARIES = """__future__ abc base64 binascii bisect collections contextlib dataclasses difflib email
    enum functools graphlib hashlib importlib itertools json jsonschema_rs math msgspec operator re string struct
    typing unicodedata urllib.parse"""
FORMATS = [*DIALECTS, "passthrough"]


@cache
def modules() -> dict[str, list[ast.AST]]:
    """Every node of each module, by the module's name within the package."""
    names = {path: ".".join(path.relative_to(PACKAGE).with_suffix("").parts) for path in PACKAGE.rglob("*.py")}
    return {name: list(ast.walk(ast.parse(path.read_text()))) for path, name in names.items() if name != "__init__"}


def imports(nodes) -> list[str]:
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return plain + [f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]


def within(name: str, *parts: str) -> bool:
    return any(f"{name}.".startswith(f"{part}.") for part in parts)


def place(module: str) -> tuple[int, str]:
    parts = [(level, part) for level, line in enumerate(LAYERS) for part in line.split() if within(module, part)]
    return max(parts, key=lambda found: len(found[1]))


def test_imports_run_one_way():
    def allowed(importer: str, imported: str) -> bool:
        (level, part), (other_level, other_part) = place(importer), place(imported)
        return other_level < level or (part.partition(".")[0] == other_part.partition(".")[0] and other_level == level)

    own = [(name, each) for name, nodes in modules().items() for each in imports(nodes) if within(each, "spliceway")]
    assert len(own) > 100
    assert [(name, each) for name, each in own if not allowed(name, each.removeprefix("spliceway."))] == []


@pytest.mark.parametrize(
    ("library", "users"),
    [
        ("uvicorn", ["server.uvicorn_server"]),
        ("fastapi", ["server"]),
        ("starlette", ["server"]),
        ("httptools", ["upstream.exchange", "server.uvicorn_server"]),
        ("aiohttp", []),
        ("testkit", []),
    ],
)
def test_a_library_stays_where_it_belongs(library, users):
    found = [name for name, nodes in modules().items() if any(within(each, library) for each in imports(nodes))]
    assert [name for name in found if not within(name, *users)] == []


@pytest.mark.parametrize("folder", PURE)
def test_the_core_has_no_io_clock_or_randomness(folder):
    pure = {name: nodes for name, nodes in modules().items() if within(name, folder)}
    assert pure
    for name, nodes in pure.items():
        assert [each for each in imports(nodes) if not within(each, "spliceway", *PURE_LIBRARIES.split())] == [], name
        calls = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
        assert calls.isdisjoint({"open", "print", "input", "__import__"}), name
        assert not any(isinstance(node, ast.Await | ast.AsyncFunctionDef) for node in nodes), name


@pytest.mark.parametrize("api", FORMATS)
def test_an_api_is_named_only_in_its_own_folder(api):
    """The exception is the one line that lists it."""
    listed_in = "dialects.registry" if api == "passthrough" else "config.base"
    naming = [
        name
        for name, nodes in modules().items()
        if not within(name, f"dialects.{api}")
        for mention in [node.value for node in nodes if isinstance(node, ast.Constant)] + imports(nodes)
        if mention == api or within(str(mention), f"spliceway.dialects.{api}")
    ]
    # `chat` is also OpenTelemetry's name for the operation, in every API.
    assert [name for name in naming if name != "telemetry.traces" or api != "chat"] == [listed_in]


def test_a_writer_knows_no_reader():
    writers = {name: nodes for name, nodes in modules().items() if within(name, "dialects") and "writer" in name}
    assert len(writers) > len(DIALECTS) / 2
    assert [name for name, nodes in writers.items() if any(".reader." in each for each in imports(nodes))] == []


def test_no_two_public_classes_share_a_name():
    names = Counter(node.name for nodes in modules().values() for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize(("folder", "other"), [("tests", "bench"), ("bench", "tests"), ("app/testkit", "spliceway")])
def test_tests_and_benchmarks_share_only_the_testkit(folder, other):
    for path in (ROOT / folder).rglob("*.py"):
        if not {".venv", "node_modules"}.isdisjoint(path.relative_to(ROOT).parts):
            continue
        assert not any(within(each, other) for each in imports(list(ast.walk(ast.parse(path.read_text()))))), path
