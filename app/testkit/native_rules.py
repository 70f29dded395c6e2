"""What Gemini and Converse refuse in the order and pairing of a request's turns."""

import re

from testkit.formats import Json


def check(api: str, body: Json) -> None:
    """Raises AssertionError."""
    {"gemini": _gemini, "converse": _converse}[api](body)


def _gemini(body: Json) -> None:
    called: list[str] = []
    for turn in body["contents"]:
        parts = turn["parts"]
        assert turn["role"] in ("user", "model") and parts, "a turn has no role or no parts"
        assert all(part.get("text", "-").strip() for part in parts), "a text is blank"
        answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
        assert answered == called and len(answered) in (0, len(parts)), "calls and results do not pair"
        called = [part["functionCall"]["name"] for part in parts if "functionCall" in part]
    names = [each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]
    assert all(re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", name) for name in names), "a tool's name is not allowed"
    assert names or "toolConfig" not in body, "a choice among no tools"


def _converse(body: Json) -> None:
    called: list[str] = []
    for place, turn in enumerate(body["messages"]):
        blocks = turn["content"]
        assert turn["role"] == ("user", "assistant")[place % 2] and blocks, "the roles do not alternate"
        assert all(len(block) == 1 for block in blocks), "a block is of two kinds"
        assert all(block.get("text", "-").strip() for block in blocks), "a text is blank"
        kinds = {kind for block in blocks for kind in block}
        assert "document" not in kinds or "text" in kinds, "a document has no text beside it"
        assert [b["toolResult"]["toolUseId"] for b in blocks if "toolResult" in b] == called, (
            "calls and results do not pair"
        )
        called = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
        assert all(re.fullmatch(r"[\w.:-]{1,64}", id) for id in called), "a call's id is not allowed"
        assert not called or "toolConfig" in body, "calls with no toolConfig"
