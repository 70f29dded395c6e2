"""A request in one API, for an upstream of another."""

import copy
import json
import random

import pytest

from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.request import Rest, ToolName
from spliceway.routing.failure import ApiError, Fault
from testkit.answer import APIS
from tests.vendors import rules
from tests.vendors.conversations import CONVERSATIONS, PNG, SCHEMA
from tests.vendors.fitting import CLAUDE, DEEPSEEK, GEMINI, GPT, HI, MISTRAL, OLD_CLAUDE, VENDORS, request, send, unfit
from tests.vendors.sdk_types import misfit

TOOLS = CONVERSATIONS["chat"]()["tools"]
CACHE = {"type": "ephemeral"}


def schema_format(schema, strict=True):
    return {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": strict}}


@pytest.mark.parametrize("to", VENDORS)
@pytest.mark.parametrize("api", APIS)
def test_a_tool_conversation_reaches_every_vendor_whole(api, to):
    text = send(request(api, stream=True, **CONVERSATIONS[api](to != DEEPSEEK)), to).fitted.body.decode()
    places = [text.find(words) for words in ("Weather?", "Looking.", "Oslo", "Lima", "Rain in Oslo", "Rain in Lima")]
    assert min(places) > 0 and places == sorted(places)
    assert "Be brief." in text and "Now" in text and ("Two cities." in text) == (to == DEEPSEEK)
    assert PNG in text or to == DEEPSEEK
    assert "first's own" not in text


@pytest.mark.parametrize("to", VENDORS)
def test_the_vendors_would_refuse_that_conversation_as_it_came(to):
    api = {CLAUDE: "anthropic", GPT: "responses"}.get(to, "chat")
    path = {"anthropic": "/messages", "responses": "/responses", "chat": "/chat/completions"}[api]
    with pytest.raises(rules.Refused):
        rules.check(to.split("/")[0], path, {"anthropic-version": "1"}, {"model": "x", **CONVERSATIONS[api]()})


@pytest.mark.parametrize(
    ("body", "at"),
    [
        ({"messages": HI, "novel": 1}, "body.novel"),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": 1}]}]}, "body.messages.0.content.0.text"),
        ({}, "body.messages"),
    ],
)
def test_the_sdk_type_check_looks_all_the_way_down(body, at):
    assert misfit("chat", {"model": "x", **body}) == at


def test_a_chat_tool_loop_becomes_messages():
    body = send(request("chat", parallel_tool_calls=False, stop="END", **CONVERSATIONS["chat"]()), CLAUDE).body
    ids = [block["id"] for block in body["messages"][1]["content"][1:]]
    result = [{"type": "tool_result", "tool_use_id": id} for id in ids]
    assert body == {
        "model": "claude-sonnet-5-6",
        "max_tokens": 500,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": CACHE}],
        "messages": [
            CONVERSATIONS["anthropic"]()["messages"][0],
            {
                "role": "assistant",
                "content": [
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": ids[0], "name": "weather", "input": {"city": "Oslo"}},
                    {"type": "tool_use", "id": ids[1], "name": "weather", "input": {"city": "Lima"}},
                ],
            },
            {
                "role": "user",
                "content": [
                    result[0] | {"content": [{"type": "text", "text": "Rain in Oslo"}]},
                    result[1] | {"content": [{"type": "text", "text": "Rain in Lima"}], "cache_control": CACHE},
                ],
            },
        ],
        "tools": CONVERSATIONS["anthropic"]()["tools"],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
        "stop_sequences": ["END"],
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "low"},
    }


def test_a_single_question_is_not_marked_for_caching_and_a_clients_marks_are_kept_up_to_four():
    assert b"cache_control" not in send(request("chat"), CLAUDE).fitted.body
    turns = [{"role": role, "content": "x", "cache_control": CACHE} for role in ["user", "assistant"] * 3] + HI
    marks = [
        "cache_control" in turn["content"][0] for turn in send(request("chat", messages=turns), CLAUDE)["messages"]
    ]
    assert marks == [False, False, True, True, True, True, False]


@pytest.mark.parametrize(
    ("to", "given", "thinking", "effort"),
    [
        (CLAUDE, {"reasoning_effort": "none"}, None, "low"),
        (CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 20_000}}, "adaptive", "high"),
        ("anthropic/claude-sonnet-5-5", {"reasoning_effort": "none"}, "between_tools", None),
        ("anthropic/claude-opus-4-6", {}, None, None),
        ("anthropic/claude-opus-4-6", {"reasoning_effort": "xhigh"}, "adaptive", "max"),
        (OLD_CLAUDE, {"reasoning_effort": "high"}, 16_384, None),
        (OLD_CLAUDE, {"reasoning_effort": "high", "max_tokens": 4000}, 2000, None),
        (OLD_CLAUDE, {"reasoning_effort": "high", "max_tokens": 1000}, None, None),
        (OLD_CLAUDE, {"reasoning_effort": "high", "tools": TOOLS, "tool_choice": "required"}, None, None),
        (OLD_CLAUDE, CONVERSATIONS["chat"]() | {"max_tokens": 9000}, None, None),
    ],
)
def test_an_effort_becomes_the_thinking_that_each_claude_takes(to, given, thinking, effort):
    body = send(request("chat", **given), to).body
    sent = body.get("thinking", {})
    assert (sent.get("budget_tokens") or sent.get("type"), body.get("output_config", {}).get("effort")) == (
        thinking,
        effort,
    )


def test_thinking_is_fitted_between_claude_models_along_with_the_edit_that_needs_it():
    clearing = {"edits": [{"type": "clear_thinking_20251015"}]}
    asked = request("anthropic", thinking={"type": "adaptive"}, context_management=clearing, max_tokens=20_000)
    sent = send(asked, OLD_CLAUDE, CLAUDE)
    assert (sent["thinking"], sent["context_management"]) == ({"type": "enabled", "budget_tokens": 8192}, clearing)
    sent = send(asked, OLD_CLAUDE, CLAUDE, rest=Rest("So", None, None))
    assert "thinking" not in sent and "context_management" not in sent


def test_older_claude_models_take_one_sampling_field_up_to_one():
    sent = send(request("chat", temperature=1.5, top_p=0.9), OLD_CLAUDE)
    assert sent["temperature"] == 1 and "top_p" not in sent


def test_a_pdf_and_a_tools_image_cross_every_api():
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}}
    fields = CONVERSATIONS["anthropic"]()
    image = fields["messages"][0]["content"].pop()
    fields["messages"][0]["content"].append(pdf)
    fields["messages"][2]["content"][0] |= {"content": [image], "is_error": True}
    as_chat = send(request("anthropic", **fields), "openai/gpt-4.1").body
    assert [message["role"] for message in as_chat["messages"][-3:]] == ["tool", "tool", "user"]
    assert as_chat["messages"][-3]["content"].startswith("Error")
    as_responses = send(request("anthropic", **fields), GPT).body
    assert as_responses["input"][-2]["output"][1]["image_url"] == f"data:image/png;base64,{PNG}"
    for api, body in (("chat", as_chat), ("responses", as_responses)):
        back = send(request(api, **body), CLAUDE)
        assert back["messages"][0]["content"][1] == pdf and PNG in str(back["messages"][2])
    link = "data:application/pdf;base64,JVBE"
    for to, part in ((GEMINI, {"image_url": {"url": link}}), (MISTRAL, {"document_url": link})):
        assert send(request("chat", **as_chat), to)["messages"][1]["content"][1] == {"type": next(iter(part)), **part}
    assert "files" in unfit(request("anthropic", **fields), "ollama/x")


def test_a_schema_is_enforced_in_each_api():
    asked = request("chat", response_format=schema_format(SCHEMA))
    assert send(asked, CLAUDE)["output_config"] == {"format": {"type": "json_schema", "schema": SCHEMA}}
    assert send(asked, "responses/x")["text"] == {
        "format": {"type": "json_schema", **schema_format(SCHEMA)["json_schema"]}
    }
    optional = {"type": "object", "properties": {"city": {"type": "string"}}}
    sent = send(request("anthropic", output_config={"format": {"type": "json_schema", "schema": optional}}), GPT)
    assert sent["response_format"]["json_schema"] == {"name": "answer", "schema": SCHEMA, "strict": True}


def test_what_claude_cannot_enforce_of_a_schema_is_never_lost_in_silence():
    bounded = {"type": "object", "x-note": 1, "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    sent = send(request("chat", response_format=schema_format(bounded)), CLAUDE)
    described = {"minimum": {"type": "integer", "description": 'Must satisfy {"minimum":1}'}}
    assert sent["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": described,
        "additionalProperties": False,
    }
    assert sent.fitted.emulated.schema == bounded
    either = {"type": "object", "properties": {"a": {"type": "object", "oneOf": [SCHEMA]}}}
    sent = send(request("chat", response_format=schema_format(either)), CLAUDE)
    assert sent["output_config"]["format"]["schema"]["properties"] == {"a": {"anyOf": [SCHEMA]}}
    for inner in ({"$ref": "#"}, {"type": "object", "additionalProperties": {"type": "string"}}):
        schema = {"type": "object", "properties": {"a": inner}}
        sent = send(request("chat", response_format=schema_format(schema)), CLAUDE)
        assert "output_config" not in sent and sent.fitted.emulated.schema == schema
    sent = send(request("chat", response_format={"type": "json_object"}), CLAUDE)
    assert "JSON" in sent["system"][0]["text"] and sent.notes


@pytest.mark.parametrize("to", VENDORS)
def test_an_untidy_history_is_made_valid(to):
    def step(arguments):
        call = {"id": "", "type": "function", "function": {"name": "weather", "arguments": arguments}}
        echoed = {"refusal": None, "annotations": [], "audio": None, "function_call": None}
        result = {"role": "tool", "tool_call_id": "", "content": ""}
        return [{"role": "assistant", "content": None, "tool_calls": [call, call], **echoed}, result, result]

    turns = [*HI, *step('{"city": "Os'), {"role": "user", "content": "And?", "name": "ann"}, *step("")]
    assert "And?" in str(send(request("chat", messages=turns, tools=TOOLS), to).body)


def test_a_summary_request_with_no_tools_still_declares_those_in_its_history_to_claude():
    sent = send(request("responses", **CONVERSATIONS["responses"]() | {"tools": [], "tool_choice": "auto"}), CLAUDE)
    assert ([tool["name"] for tool in sent["tools"]], sent["tool_choice"]) == (["weather"], {"type": "none"})


PATCH = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"}}
SPAWN = {"type": "function", "name": "spawn", "parameters": SCHEMA, "strict": False}
CODEX_TOOLS = [PATCH, {"type": "namespace", "name": "agents", "description": "Agents.", "tools": [SPAWN]}]
CODEX_INPUT = [
    *HI,
    {"type": "custom_tool_call", "call_id": "c1", "name": "patch", "input": "*** Begin"},
    {"type": "custom_tool_call_output", "call_id": "c1", "output": "ok"},
    {"type": "function_call", "call_id": "c2", "namespace": "agents", "name": "spawn", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c2", "output": "ok"},
]


@pytest.mark.parametrize("to", [CLAUDE, GEMINI, "responses/x"])
@pytest.mark.parametrize("inside", [False, True])
def test_codex_tools_become_functions(to, inside):
    tools = [*CODEX_TOOLS, {"type": "web_search"}]
    item = {"type": "additional_tools", "role": "developer", "tools": tools}
    fields = {"input": [item, *CODEX_INPUT]} if inside else {"input": CODEX_INPUT, "tools": tools}
    asked = request("responses", client_metadata={"a": "b"}, **fields)
    sent = send(asked, to, GPT)
    assert sent.fitted.tools == {"patch": ToolName("patch", None, True), "agents__spawn": ToolName("spawn", "agents")}
    text = sent.fitted.body.decode().replace("\\", "")
    assert text.count("agents__spawn") >= 2 and '{"input":"*** Begin"}' in text and "start: X" in text
    assert len(sent["tools"]) == 2 and "left out a hosted tool" in sent.notes
    for same in (send(asked, GPT, GPT), send(asked, "azure/x", GPT)):
        assert same.fitted.tools == {} and same.body.items() >= json.loads(json.dumps(fields)).items()


def test_flattened_names_are_short_and_distinct():
    long = {"type": "namespace", "name": "n" * 70, "description": "", "tools": [SPAWN]}
    sent = send(request("responses", tools=[*CODEX_TOOLS, long, SPAWN | {"name": "agents__spawn"}]), CLAUDE)
    names = [tool["name"] for tool in sent["tools"]]
    assert len(set(names)) == 4 and max(map(len, names)) <= 64
    assert "agents__spawn" in names and "agents__spawn" not in sent.fitted.tools


@pytest.mark.parametrize("to", VENDORS)
@pytest.mark.parametrize("api", APIS)
def test_a_lone_surrogate_survives(api, to):
    text = json.dumps({"model": "x", **CONVERSATIONS[api](False)}).replace("Lima", "Li\\ud83cma")
    assert b"Rain in Li\\ud83cma" in send(DIALECTS[api].read("id", text.encode(), {}), to).fitted.body


@pytest.mark.parametrize(
    ("api", "given", "named"),
    [
        ("chat", {"messages": "Hi"}, "`messages` is malformed: Expected `array`, got `str`"),
        ("chat", {"messages": [{"role": "user", "content": 5}]}, "messages[0].content"),
        ("chat", {"messages": []}, "at least one message"),
        ("chat", {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "g"}}}, "not in `tools`"),
        ("anthropic", {"max_tokens": "many"}, "`max_tokens`"),
        ("responses", {"input": [{"role": "king", "content": "Hi"}]}, "`role`"),
    ],
)
def test_malformed_input_is_a_400_that_names_the_cause(api, given, named):
    with pytest.raises(ApiError) as caught:
        send(request(api, **given), "chat/x" if api != "chat" else CLAUDE)
    assert caught.value.status == 400 and named in caught.value.message


JUNK = [None, True, -1, 1.5, "", "x", "sw:a:signature::", [], {}, [None], [[]], [{}], {"type": []}, [{"type": {}}]]
OPTIONS = {
    "chat": {"tool_choice": "auto", "response_format": schema_format(SCHEMA), "stop": ["x"], "thinking": {"type": "x"}},
    "responses": {"tool_choice": "auto", "text": {"format": {"type": "text"}}, "previous_response_id": None},
    "anthropic": {"tool_choice": {"type": "auto"}, "output_config": {"format": {"schema": SCHEMA}}, "container": None},
}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def garbled(api, rng):
    fields = json.loads(json.dumps(CONVERSATIONS[api](rng.random() < 0.5) | OPTIONS[api]))
    if api == "responses" and rng.random() < 0.5:
        fields |= copy.deepcopy({"input": CODEX_INPUT, "tools": CODEX_TOOLS})
    for holder, key in rng.sample(list(places(fields)), 2):
        holder[key] = copy.deepcopy(rng.choice(JUNK))
    return fields


@pytest.mark.parametrize("api", APIS)
def test_garbled_input_is_sent_ruled_out_or_a_400_and_never_a_crash(api, rounds=400):
    rng, outcomes = random.Random(api), set()
    chain = ["openai/gpt-6-luna", "anthropic/claude-opus-5", OLD_CLAUDE, "google/x", "mistral/x", "responses/x"]
    for _ in range(rounds):
        asked = request(api, **garbled(api, rng))
        for to in chain:
            rest = rng.choice([None, None, Rest("So", None, 9), Rest("So", "Go on", None)])
            without = frozenset(rng.sample(["history", "max_tokens", "text", "reasoning.effort"], rng.randrange(2)))
            try:
                outcomes.add(type(send(asked, to, rng.choice([to, None]), rest=rest, without=without).body))
            except (ApiError, Fault) as error:
                outcomes.add(type(error))
    assert outcomes == {dict, ApiError, Fault}


@pytest.mark.parametrize("value", [b"1e999", b'"\xff"', b"[" * 900 + b"]" * 900])
def test_json_that_only_a_full_decode_finds_fault_with_is_no_crash(value):
    body = b'{"model":"x","messages":[{"role":"user","content":%b}],"tool_choice":%b}' % (value, value)
    with pytest.raises(ApiError):
        send(DIALECTS["chat"].read("id", body, {}), CLAUDE)
