"""A model that goes on with a Markdown table as if it were starting one, and gives it a second header.

Two rows are read: the one that the first new text belongs to, and the next. Rows of data may repeat.
"""

from __future__ import annotations

import re

from spliceway.splice.seam_error import SeamError
from spliceway.splice.sent_text import SentText

_HOLD = 1000
_RULE = re.compile(r"\|?(?::?-{3,}:?\|)+(?::?-{3,}:?)?")
_AGAIN = "the continuation starts the table again"


def without_second_header(rest: str, cut: SentText, *, ended: bool) -> str | None:
    """`rest` less a header or header rule that its table already has, or None while it is too early to say."""
    if "|" not in cut.line or cut.fence is not None:
        return rest
    table, begun = [*cut.table], cut.text[cut.text.rfind("\n") + 1 :]
    rows = (begun + rest).split("\n")
    waiting = not ended and len(rest) < _HOLD
    last = 1 if rest.partition("\n")[0].strip() else 2

    for number, row in enumerate(rows[: last + 1]):
        header = _header(table)
        if waiting and number == len(rows) - 1:
            return None if number < last or _may_become_a_header(row, header) else rest
        if header and (_is_rule(row) or _bare(row) == header):
            if number == 0:
                # The client has part of this row. If that is most of it, the row was the first model's idea.
                if _is_rule(row) and not _bare(begun).strip("|"):
                    raise SeamError(_AGAIN)
            else:
                return _drop(rows, number, len(begun), table, waiting=waiting)
        if "|" not in row:
            return rest
        table.append(row)
    return rest


def detaches_the_rows(opening: str, cut: SentText) -> bool:
    """Whether the new text puts a blank line between a header's rule and its rows, which ends the table there."""
    return "|" in cut.line and _is_rule(cut.line) and bool(re.match(r"[ \t]*\n\s*\n[^\n]*\|", opening))


def is_header(lead: str, cut: SentText) -> bool:
    """Whether `lead` is the header and rule of the cut table, which a model may give before the cut row."""
    rows = lead.strip("| \n").split("\n")
    header = _header(cut.table).strip("|")
    return len(rows) == 2 and bool(header) and _bare(rows[0]).strip("|") == header and _is_rule(rows[1])


def _bare(row: str) -> str:
    return "".join(row.split())


def _is_rule(row: str) -> bool:
    return bool(_RULE.fullmatch(_bare(row)))


def _header(table: list[str]) -> str:
    """The header of a table that has its one rule. It is "" before that, and where rules divide the rows."""
    rules = [number for number, row in enumerate(table) if _is_rule(row)]
    return _bare(table[0]) if rules == [1] else ""


def _may_become_a_header(row: str, header: str) -> bool:
    return bool(header) and (header.startswith(_bare(row)) or not _bare(row).strip("|:-"))


def _drop(rows: list[str], number: int, sent: int, table: list[str], *, waiting: bool) -> str | None:
    """The new text in `rows`, less the rule, or header and rule, at `number`."""
    following = number + (1 if _is_rule(rows[number]) else 2)
    if waiting and len(rows) <= following + 1:
        return None
    if len(rows) > following - 1 and not _is_rule(rows[following - 1]):
        # With no rule under it, the header is a row like any other.
        return "\n".join(rows)[sent:]
    after = rows[following] if len(rows) > following else ""
    if "|" not in after or _is_rule(after) or _bare(after) in map(_bare, table):
        raise SeamError(_AGAIN)
    return "\n".join(rows[:number] + rows[following:])[sent:]
