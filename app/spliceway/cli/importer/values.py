"""Values of the input, as the output may hold them. One that does not fit is listed, and gives None."""

import math
import re
from contextlib import suppress
from typing import Any

from spliceway.cli.importer.tree import InputItem

Json = dict[str, Any]

ENVIRON = "os.environ/"
LONGEST_NAME = 200
"""This leaves room for a provider's name before it."""
NAME_RULE = f"it must be printable text of at most {LONGEST_NAME} characters, with no variable in it"
_LARGEST = 1e15
_VARIABLE = re.compile(r"\$\{[^}]*\}")


class Unfit(Exception):
    """A deployment cannot be carried over, because of this item."""

    def __init__(self, item: InputItem, why: str) -> None:
        self.item, self.why = item, why


def variable(item: InputItem) -> str | None:
    """`${NAME}` for `os.environ/NAME`. Only a plain name passes, so that this cannot become `${cmd:...}`."""
    found = re.fullmatch(r"os\.environ/(\w+)", (item.text or "").strip(), re.ASCII)
    return f"${{{found[1]}}}" if found else None


def literal(item: InputItem, text: str) -> str:
    """The text, with each `${...}` escaped."""
    # Past the last brace nothing can match, and a search there would take quadratic time.
    head, brace, tail = text.rpartition("}")
    escaped = _VARIABLE.sub(lambda match: f"${match[0]}", head + brace) + tail
    if escaped != text:
        item.change("its ${...} is kept as text, as LiteLLM reads it. To make it a variable, remove one $")
    return escaped


def string(item: InputItem, form: str) -> str | None:
    """A variable, or text that matches the regular expression `form`. The caller lists any other value."""
    text = (item.text or "").strip()
    if ENVIRON in text:
        return variable(item)
    return literal(item, text) if item.text is not None and re.fullmatch(form, text, re.ASCII) else None


def secret(item: InputItem) -> str | None:
    value = string(item, r"[!-~]+")
    if value and not variable(item):
        item.change("it is written in the file, so it is in the output too. If it is a secret, use ${NAME}")
    return value


def is_name(text: str) -> bool:
    plain = text.isprintable() and text == text.strip() and "${" not in text and ENVIRON not in text
    return plain and 0 < len(text) <= LONGEST_NAME


def name_of(item: InputItem) -> str | None:
    """A model's name."""
    if not is_name(text := (item.text or "").strip()):
        item.skip(NAME_RULE)
        return None
    return text


def number(item: InputItem | None, *, least: float = 0, whole: bool = False) -> float | None:
    if item is None:
        return None
    value = math.nan
    if isinstance(item.value, str | int | float) and not isinstance(item.value, bool):
        # YAML reads `1e-6` as text.
        with suppress(ValueError):
            value = float(item.value)
    if not least <= value < _LARGEST or (whole and not value.is_integer()):
        item.skip(f"it must be a {'whole ' * whole}number, {least:g} or more, written in the file")
        return None
    return int(value) if value.is_integer() else value


def flag(item: InputItem | None) -> bool:
    if item and (item.text or "").lower() not in ("true", "false") and not isinstance(item.value, bool):
        item.skip("it must be true or false")
    return bool(item and (item.value is True or (item.text or "").lower() == "true"))


def plain(item: InputItem) -> Any:
    """Any value, whole, for a request's body."""
    item.read = True
    if isinstance(item.value, dict):
        return {name: plain(each) for name, each in item.value.items() if _is_field(name, each)}
    if isinstance(item.value, list):
        return [plain(each) for each in item.value]
    if isinstance(item.value, float) and not math.isfinite(item.value):
        item.skip("JSON has no such number")
        return None
    return (variable(item) or literal(item, item.value)) if isinstance(item.value, str) else item.value


def _is_field(name: str, item: InputItem) -> bool:
    if not is_name(name):
        item.skip(f"as a key, {NAME_RULE}")
    return not item.skipped
