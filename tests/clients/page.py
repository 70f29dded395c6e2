"""The snippets of docs/clients.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "clients.md"
ADDRESS = "http://127.0.0.1:4100"


def blocks(heading: str, url: str) -> list[str]:
    """The code blocks under a heading, with only the proxy's address changed."""
    section = re.split(r"\n#{2,} ", PAGE.read_text().split(f"\n### {heading}\n")[1])[0]
    found = re.findall(r"^```\w+\n(.*?)^```$", section, re.DOTALL | re.MULTILINE)
    assert ADDRESS in found[0]
    return [block.replace(ADDRESS, url) for block in found]


def snippet(heading: str, url: str, variant: int | None = None) -> str:
    """A section's program. Where it offers several ways to make the model, the last block follows the chosen one."""
    found = blocks(heading, url)
    return found[0] if variant is None else found[variant] + found[-1]
