"""The sources of an answer that used Google Search. Their places are counted in bytes, and ours in characters."""

from msgspec import Struct

from spliceway.dialects.frames import Citation


class _Page(Struct):
    uri: str = ""
    title: str = ""


class _Source(Struct):
    web: _Page | None = None


class _Segment(Struct, rename="camel"):
    start_index: int = 0
    end_index: int = 0
    text: str = ""


class _Support(Struct, rename="camel"):
    segment: _Segment | None = None
    grounding_chunk_indices: list[int] = []


class Grounding(Struct, rename="camel"):
    grounding_chunks: list[_Source] = []
    grounding_supports: list[_Support] = []


class Sources:
    """A stream may list sources in several events. Their numbers count through all of them."""

    def __init__(self) -> None:
        self._pages: list[_Page | None] = []
        self._supports: list[_Support] = []

    def add(self, grounding: Grounding) -> None:
        pages = [source.web for source in grounding.grounding_chunks]
        # Some events repeat the list so far.
        self._pages = pages if pages[: len(self._pages)] == self._pages else self._pages + pages
        self._supports += grounding.grounding_supports

    def citations(self, said: bytes) -> list[Citation]:
        """`said` is the answer's text so far. A page that supports no passage is cited at the end of it."""
        pages = {number: page for number, page in enumerate(self._pages) if page and page.uri}
        spans = {
            (number, *span): None
            for support in self._supports
            for span in [_span(support.segment or _Segment(), said)]
            for number in support.grounding_chunk_indices
            if number in pages
        }
        placed = {number for number, _, _ in spans}
        spans |= {(number, len(said), len(said)): None for number in pages if number not in placed}
        from_end = _characters_after({offset for _, *span in spans for offset in span}, said)
        return [
            Citation(pages[number].uri, pages[number].title or pages[number].uri, -from_end[start], -from_end[end])
            for number, start, end in spans
        ]


def _span(segment: _Segment, said: bytes) -> tuple[int, int]:
    """Offsets can count from the start of a later part, so the quoted passage has the last word."""
    start, end = (min(max(offset, 0), len(said)) for offset in (segment.start_index, segment.end_index))
    quoted = segment.text.encode(errors="replace")
    if quoted and ((found := said.find(quoted, start)) >= 0 or (found := said.find(quoted)) >= 0):
        return found, found + len(quoted)
    return min(start, end), end


def _characters_after(offsets: set[int], said: bytes) -> dict[int, int]:
    counts, total, last = {}, 0, len(said)
    for offset in sorted(offsets, reverse=True):
        start = offset
        # An offset inside a character stands for that character's start.
        while 0 < start < len(said) and said[start] & 0xC0 == 0x80:
            start -= 1
        total += len(said[start:last].decode())
        counts[offset], last = total, start
    return counts
