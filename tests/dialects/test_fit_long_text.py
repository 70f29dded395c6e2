"""Long texts pass through an edited history without being decoded, and must come out the same."""

import pytest

from tests.vendors.fitting import VENDORS, request, send


@pytest.mark.parametrize("vendor", VENDORS[2:])
@pytest.mark.parametrize("primary", [False, True], ids=["fallback", "primary"])
@pytest.mark.parametrize("odd", ["", "\ud83c"], ids=["plain", "surrogate"])
def test_long_text_survives_an_edit(vendor, primary, odd):
    long = 'a "quoted" π\n' * 100 + odd
    call = {"id": "call_" + "x" * 50, "type": "function", "function": {"name": "read", "arguments": "{}"}}
    messages = [
        {"role": "developer", "content": long},
        {"role": "user", "content": [{"type": "text", "text": long}]},
        {"role": "assistant", "content": long, "reasoning_content": "Hm.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": long},
    ]
    sent = send(request("chat", messages=messages), vendor, vendor if primary else None)["messages"]
    assert sent[0]["role"] == "system"
    assert [message["content"] for message in sent] == [message["content"] for message in messages]
