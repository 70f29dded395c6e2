"""The seam's own CPU time: a typical splice, a loop of sentences, and word-for-word restarts of growing length.

uv run python bench/seam/cost.py
"""

import random
import time

from spliceway.splice.resume import resume
from spliceway.splice.seam import Seam

REST = " and then the answer goes on to its end, with a good many more words than the seam needs. Then more."


def prose(size: int) -> str:
    rng = random.Random(0)
    words = ["tide", "moon", "water", "the", "of", "rises", "coast", "pulls", "slowly", "a", "harbour", "and"]
    sentences = (" ".join(rng.choices(words, k=14)).capitalize() + ". " for _ in range(size // 50))
    return "".join(sentences)[:size].rstrip(". ") + " again"


def milliseconds(sent: str, *, restart: bool, repeats: int, rest: str = REST) -> float:
    start = time.process_time()
    for _ in range(repeats):
        asked = resume(sent, prefill=False)
        seam, new, at = Seam(sent, asked), (sent if restart else asked.anchor) + rest, 0
        while not seam.joined:
            seam.feed(new[at : (at := at + 4)])
    return (time.process_time() - start) * 1000 / repeats


if __name__ == "__main__":
    print(f"2 KB sent, anchor repeated: {milliseconds(prose(2000), restart=False, repeats=500):.2f} ms")
    looping = prose(100_000) + ". The tide comes in over the flats at dawn. Then it turns"
    loop = " and ebbs." + " The tide comes in over the flats at dawn." * 30 + " Gulls follow it" + REST * 3
    print(f"100 KB sent, 30 sentences dropped: {milliseconds(looping, restart=False, repeats=20, rest=loop):.1f} ms")
    for size in (100_000, 1_000_000):
        for kind, sent in (("prose", prose(size)), ("one repeated run", "Zeros: " + "0, " * (size // 3) + "0")):
            print(f"{size // 1000} KB of {kind}, restarted: {milliseconds(sent, restart=True, repeats=3):.0f} ms")
