"""Signatures, ids and stored state: each goes only to the provider that can read it."""

import json

import pytest

from spliceway.dialects.request import Rest
from spliceway.dialects.response_store import ResponseStore, StoredItem, item_key
from spliceway.dialects.tools import CallIds
from spliceway.routing.failure import ApiError
from tests.vendors.conversations import CONVERSATIONS
from tests.vendors.fitting import CLAUDE, GEMINI, GPT, HI, MISTRAL, OLD_CLAUDE, request, send, unfit

A, B = "responses-a/x", "responses-b/x"
HISTORY = frozenset({"history"})
TEXT = {"type": "text", "text": "Hello"}


def reasoning(id="rs_1", content=None, **more):
    summary = [{"type": "summary_text", "text": "Hm"}]
    return {"type": "reasoning", "id": id, "summary": summary, "encrypted_content": content, **more}


def message(id="msg_1"):
    content = [{"type": "output_text", "text": "Hello", "annotations": []}]
    return {"type": "message", "id": id, "role": "assistant", "status": "completed", "content": content}


def thinking(signature):
    return {"type": "thinking", "thinking": "Hm", "signature": signature}


@pytest.mark.parametrize(
    ("signature", "at_a", "at_b"),
    [
        ("own", "own", None),
        ("sw:messages-a:signature::s", "s", None),
        ("sw:messages-b:signature::s", None, "s"),
        ("sw:messages-a:encrypted:rs_1:s", None, None),
        ("sw:broken", None, None),
        ("", None, None),
    ],
)
def test_thinking_goes_back_only_to_its_signer(signature, at_a, at_b):
    asked = request("anthropic", messages=[*HI, {"role": "assistant", "content": [thinking(signature), TEXT]}, *HI])
    for to, expected in (("messages-a/x", at_a), ("messages-b/x", at_b)):
        kept = [thinking(expected)] if expected else []
        assert send(asked, to, "messages-a/x")["messages"][1]["content"] == [*kept, TEXT]
        assert send(asked, to, "messages-a/x", without=HISTORY)["messages"][1]["content"] == [TEXT]


def test_a_turn_that_held_only_cut_thinking_is_left_out():
    asked = request("anthropic", messages=[*HI, {"role": "assistant", "content": [thinking("")]}, *HI])
    assert send(asked, CLAUDE, CLAUDE)["messages"] == HI * 2


@pytest.mark.parametrize(
    ("item", "at_a", "at_b"),
    [
        (reasoning(content="own"), ("rs_1", "own"), None),
        (reasoning(), ("rs_1", None), None),
        (reasoning("rs_sw_1_0", "sw:responses-b:encrypted:rs_9:e"), None, ("rs_9", "e")),
        (reasoning("rs_sw_1_0", "sw:responses-a:signature::s"), None, None),
        (reasoning("rs_sw_1_0"), None, None),
        (reasoning(content="own", status="incomplete"), None, None),
    ],
)
def test_reasoning_items_go_back_only_to_their_writer(item, at_a, at_b):
    asked = request("responses", input=[*HI, item, message(), *HI])
    for to, expected in ((A, at_a), (B, at_b)):
        items = send(asked, to, A)["input"]
        assert [(i["id"], i["encrypted_content"]) for i in items if "summary" in i] == [expected] * bool(expected)
        assert ("id" in items[-2]) == (to == A and bool(expected))
        assert b'"id"' not in send(asked, to, A, without=HISTORY).fitted.body


def test_our_own_item_ids_reach_no_provider():
    items = send(request("responses", input=[*HI, message(), *HI, message("msg_sw_1_0"), *HI]), GPT, GPT)["input"]
    assert (items[1], items[3]) == (message(), {"type": "message", "role": "assistant", "content": "Hello"})


def test_seals_cross_apis_to_their_writer():
    sealed = [reasoning("rs_sw_1_0", "sw:anthropic:signature::s"), reasoning("rs_sw_1_1", "sw:anthropic:redacted::r")]
    blocks = send(request("responses", input=[*HI, *sealed, message(), *HI]), CLAUDE, CLAUDE)["messages"][1]["content"]
    assert blocks == [thinking("s"), {"type": "redacted_thinking", "data": "r"}, TEXT]
    turns = [*HI, {"role": "assistant", "content": [thinking("sw:responses-b:encrypted:rs_9:e"), TEXT]}, *HI]
    assert send(request("anthropic", messages=turns), B)["input"][1] == reasoning("rs_9", "e")
    assert len(send(request("anthropic", messages=turns), A)["input"]) == 3


def test_a_gemini_signature_is_kept_for_gemini_alone_and_stood_in_for_when_refused():
    fields, real = CONVERSATIONS["chat"](), {"google": {"thought_signature": "google/0=="}}
    fields["messages"][2]["tool_calls"][0]["extra_content"] = real
    asked = request("chat", **fields)
    assert send(asked, GEMINI)["messages"][2]["tool_calls"][0]["extra_content"] == real
    assert b"skip_thought" in send(asked, GEMINI, without=HISTORY).fitted.body
    assert b"thought_signature" not in send(asked, MISTRAL, MISTRAL).fitted.body


def test_tool_ids_stay_paired_distinct_and_stable_as_a_history_grows():
    def mapped(turns):
        ids, pairs = CallIds("nine"), []
        for turn in turns:
            ids.turn()
            calls = [ids.call(id) for id in turn]
            assert [ids.result(id) for id in turn] == calls
            pairs += calls
        return pairs

    turns = [["call_0", "call_1"], ["call_0", "call_0"], ["", "", "abcdefghi"], ["abcdefghi"]]
    whole = mapped(turns)
    assert len(set(whole)) == 8 and all(len(id) == 9 and id.isalnum() for id in whole)
    assert mapped(turns[:3]) == whole[:7] and whole[6] == "abcdefghi"


def test_a_previous_response_is_followed_to_its_holder():
    store = ResponseStore()
    store.correct("resp_moved", "responses-b", "resp_2")
    for id, holder, other, held_as in (
        ("resp_1", A, B, "resp_1"),
        ("resp_2~responses-b", B, A, "resp_2"),
        ("resp_moved", B, A, "resp_2"),
    ):
        asked = request("responses", previous_response_id=id)
        assert send(asked, holder, A, store)["previous_response_id"] == held_as
        assert "previous_response_id" in unfit(asked, other, A, store)
    assert "resend" in unfit(request("responses", previous_response_id="resp_1"), CLAUDE, CLAUDE)
    with pytest.raises(ApiError, match="Resend the whole input"):
        send(request("responses", previous_response_id="resp_3~"), A, A)


def user(*parts):
    return [{"role": "user", "content": list(parts)}]


SEARCH = {"type": "web_search_20260209", "name": "web_search"}
STORE = {"type": "file_search", "vector_store_ids": ["vs_1"]}


@pytest.mark.parametrize(
    ("api", "given", "reason"),
    [
        ("responses", {"conversation": "conv_1"}, "`conversation`"),
        ("responses", {"prompt": {"id": "pmpt_1"}}, "`prompt`"),
        ("responses", {"background": True}, "`background`"),
        ("responses", {"input": user({"type": "input_file", "file_id": "f"})}, "a file that only openai holds"),
        ("responses", {"tools": [STORE], "tool_choice": {"type": "file_search"}}, "forces a hosted tool"),
        ("responses", {"input": [{"type": "compaction", "encrypted_content": "e"}, *HI]}, "compacted"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}, *HI]}, "only openai holds"),
        ("chat", {"messages": user({"type": "file", "file": {"file_id": "f"}})}, "a file that only openai holds"),
        ("anthropic", {"container": "c"}, "`container`"),
        ("anthropic", {"messages": user({"type": "document", "source": {"type": "file", "file_id": "f"}})}, "a file"),
        (
            "anthropic",
            {"tools": [SEARCH, {"name": "f"}], "tool_choice": {"type": "tool", "name": "web_search"}},
            "forces",
        ),
        ("anthropic", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "built-in"),
    ],
)
def test_a_pinned_request_stays_with_its_provider(api, given, reason):
    asked, primary = request(api, **given), OLD_CLAUDE if api == "anthropic" else GPT
    for to in (primary, primary + "-sibling"):
        assert send(asked, to, primary).body.items() >= given.items()
    for to in ("chat/x", "responses/x", "messages/x", "azure/x"):
        assert reason in unfit(asked, to, primary)


def test_a_tool_argument_called_file_id_pins_nothing():
    call = {"type": "tool_use", "id": "t", "name": "f", "input": {"file_id": "f"}}
    turns = [*HI, {"role": "assistant", "content": [call]}, *user({"type": "tool_result", "tool_use_id": "t"})]
    assert send(request("anthropic", messages=turns), "messages/x")["messages"] == turns


def test_a_conversation_is_not_continued_since_it_would_record_the_instruction():
    rest = Rest("So", "Go on", None)
    assert "records" in unfit(request("responses", conversation="c"), GPT, GPT, rest=rest)


@pytest.mark.parametrize("to", ["chat/x", "responses/x", "messages/x"])
def test_a_hosted_tool_that_is_only_offered_is_left_out_with_a_note(to):
    used = [{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}, TEXT]
    searched = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    for asked in (
        request(
            "anthropic", tools=[SEARCH, {"name": "f"}], messages=[*HI, {"role": "assistant", "content": used}, *HI]
        ),
        request(
            "responses",
            tools=[{"type": "web_search"}, {"type": "function", "name": "f"}],
            input=[*HI, searched, message(), *HI],
        ),
    ):
        sent = send(asked, to)
        assert b"web_search" not in sent.fitted.body and b"Hello" in sent.fitted.body
        assert {"left out a hosted tool", "left out earlier hosted tool calls"} == set(sent.notes)


def test_item_references_are_kept_for_their_holder_and_inlined_for_others():
    store = ResponseStore()
    for holder, item in (("responses-b", reasoning()), ("responses-b", message()), ("", message("msg_sw_1_0"))):
        store.keep(item_key("", item["id"]), StoredItem(holder, json.dumps(item).encode()))
    references = [
        {"type": "item_reference", "id": "rs_1"},
        {"id": "msg_1"},
        {"type": "item_reference", "id": "msg_sw_1_0"},
    ]
    asked = request("responses", input=[*HI, *references, *HI])
    inlined = {"type": "message", "role": "assistant", "content": "Hello"}
    assert send(asked, B, A, store)["input"][1:-1] == [references[0], references[0] | references[1], inlined]
    assert send(asked, A, A, store)["input"][1:-1] == [inlined, inlined]
    assert send(asked, GEMINI, A, store)["messages"][1] == {"role": "assistant", "content": "Hello\n\nHello"}
    with pytest.raises(ApiError, match="store: false"):
        send(request("responses", input=[references[2], *HI]), A, A)
