"""The docs agree with the product."""

import re
import runpy
from pathlib import Path

import pytest

from spliceway.config.presets import presets
from spliceway.config.source import load

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "bench/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_configuration_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["page"](), "run: uv run python docs/generate.py"


def configs(page: Path) -> list[str]:
    return re.findall(r"```yaml\n((?:provider|fallback):.*?)```", page.read_text("utf-8"), re.S)


@pytest.mark.parametrize("task", ["agents/README", "clouds", "local", "deployment", "teams", "observability"])
def test_each_task_has_a_config(task):
    assert configs(ROOT / f"docs/{task}.md")


def test_the_deployment_page_shows_the_shipped_config():
    assert (ROOT / "deploy/config/spliceway.yaml").read_text("utf-8") in configs(ROOT / "docs/deployment.md")


def test_every_config_in_the_docs_loads(tmp_path, monkeypatch):
    blocks = [block for page in PAGES for block in configs(page)]
    assert blocks
    for block in blocks:
        for name in [*re.findall(r"\$\{(\w+)\}", block), *(n for p in presets().values() for n in p.key_variables)]:
            monkeypatch.setenv(name, "http://127.0.0.1:9" if name.endswith("_URL") else f"key-{name}")
        (tmp_path / "config.yaml").write_text(re.sub(r"\$\{file:.*?\}", "key", block))
        assert not load(tmp_path / "config.yaml").warnings


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
