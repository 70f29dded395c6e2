"""For one conversation, we send what boto3 and google-genai send, and they read the scripted replies as we do."""

import json
import os

import pytest
from pydantic.alias_generators import to_camel

from testkit.answer import KEY, TEXT
from testkit.scripts import model
from tests.clients.programs import PYTHON, run
from tests.support.clients import ask

pytestmark = pytest.mark.clients

NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", "BOTO_CONFIG": os.devnull}
PNG, PDF = "iVBORw0KGgo=", "JVBERi0="
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "additionalProperties": False}
MESSAGES = {
    "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
    "tools": [{"name": "tide", "description": "Times.", "input_schema": CITY}],
    "stop_sequences": ["END"],
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "output_config": {"format": {"type": "json_schema", "schema": CITY}},
    "extra_headers": {"anthropic-beta": "new-1"},
}

GENAI = """
from google import genai
from google.genai import types as t

client = genai.Client(api_key=KEY, http_options={"base_url": URL.removesuffix("/v1"), "api_version": "v1"})
files = [t.Part.from_bytes(data=PNG, mime_type="image/png"), t.Part.from_bytes(data=PDF, mime_type="application/pdf")]
call = t.FunctionCall(id="t1", name="tide", args={"city": "Brest"})
result = t.FunctionResponse(id="t1", name="tide", response={"output": "06:42"})
contents = [
    t.Content(role="user", parts=[t.Part(text="When?"), *files]),
    t.Content(role="model", parts=[t.Part(function_call=call, thought_signature=b"sig")]),
    t.Content(role="user", parts=[t.Part(function_response=result)]),
]
tide = t.FunctionDeclaration(name="tide", description="Times.", parameters_json_schema=CITY)
config = t.GenerateContentConfig(
    system_instruction=t.Content(parts=[t.Part(text="Be brief.")]),
    tools=[t.Tool(function_declarations=[tide])],
    max_output_tokens=4000,
    stop_sequences=["END"],
    thinking_config=t.ThinkingConfig(include_thoughts=True, thinking_level="LOW"),
    response_mime_type="application/json",
    response_json_schema=CITY,
)
fields = {"model": MODEL, "contents": contents, "config": config}
replies = client.models.generate_content_stream(**fields) if STREAM else [client.models.generate_content(**fields)]
print("".join(reply.text or "" for reply in replies), end="")
"""

BOTO = """
import boto3, json

client = boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=URL)
image = {"image": {"format": "png", "source": {"bytes": PNG}}}
document = {"document": {"format": "pdf", "name": "document", "source": {"bytes": PDF}}}
thought = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
call = {"toolUse": {"toolUseId": "t1", "name": "tide", "input": {"city": "Brest"}}}
schema = {"name": "answer", "schema": json.dumps(CITY, separators=(",", ":"))}
reply = (client.converse_stream if STREAM else client.converse)(
    modelId=MODEL,
    system=[{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
    messages=[
        {"role": "user", "content": [{"text": "When?"}, image, document]},
        {"role": "assistant", "content": [thought, call]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"text": "06:42"}]}}]},
    ],
    toolConfig={"tools": [{"toolSpec": {"name": "tide", "description": "Times.", "inputSchema": {"json": CITY}}}]},
    inferenceConfig={"maxTokens": 4000, "stopSequences": ["END"]},
    outputConfig={"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}},
    additionalModelRequestFields={"thinking": {"type": "enabled", "budget_tokens": 2000}, "anthropic_beta": ["new-1"]},
    additionalModelResponseFieldPaths=["/delta/stop_sequence" if STREAM else "/stop_sequence"],
)
if STREAM:
    blocks = [event["contentBlockDelta"]["delta"] for event in reply["stream"] if "contentBlockDelta" in event]
else:
    blocks = reply["output"]["message"]["content"]
print("".join(block["text"] for block in blocks), end="")
"""


def history(kind):
    files = [("image", "image/png", PNG), ("document", "application/pdf", PDF)]
    media = [
        {"type": type, "source": {"type": "base64", "media_type": mime, "data": data}} for type, mime, data in files
    ]
    thought = {"type": "thinking", "thinking": "Hm.", "signature": f"sw:a:{kind}::c2ln"}
    call = {"type": "tool_use", "id": "t1", "name": "tide", "input": {"city": "Brest"}}
    return [
        {"role": "user", "content": [{"type": "text", "text": "When?"}, *media]},
        {"role": "assistant", "content": [thought, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "06:42"}]},
    ]


def in_camel_case(content):
    """Google reads either spelling of a field, and its SDK mixes the two."""
    return json.loads(content, object_pairs_hook=lambda pairs: {to_camel(k) if "_" in k else k: v for k, v in pairs})


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("api", "name", "source", "seal", "read"),
    [
        ("gemini", "gemini-3.8-flash", GENAI, "thought", in_camel_case),
        ("converse", "us.anthropic.claude-haiku-4-5-v1:0", BOTO, "signature", json.loads),
        ("converse", "arn:aws:bedrock:us-east-1:000000000000:inference-profile/claude", BOTO, "signature", json.loads),
    ],
    ids=["google-genai", "boto3", "boto3-arn"],
)
async def test_our_call_is_the_vendors_own(
    upstream, start_proxy, tmp_path, monkeypatch, certificate, api, name, source, seal, read, stream
):
    # boto3 sends a bearer token only over TLS.
    server = await upstream(model(), tls=certificate.server)
    trust = dict.fromkeys(("SSL_CERT_FILE", "AWS_CA_BUNDLE"), certificate.path)
    monkeypatch.setenv("SSL_CERT_FILE", certificate.path)
    given = {"URL": server.url, "KEY": KEY, "MODEL": name, "STREAM": stream, "CITY": CITY}
    head = f"from base64 import b64decode\nPNG, PDF = b64decode({PNG!r}), b64decode({PDF!r})\nglobals().update({given})"
    ran = await run(PYTHON, "-c", head + source, home=tmp_path, AWS_BEARER_TOKEN_BEDROCK=KEY, **NO_CLOUD, **trust)
    assert ran.out == TEXT, ran
    proxy = await start_proxy({"provider": {"a": server.provider(api)}})
    got = await ask(proxy, "anthropic", stream=stream, model=f"a/{name}", messages=history(seal), **MESSAGES)
    assert got.text == TEXT
    theirs, ours = server.calls
    assert (ours.path, read(ours.content)) == (theirs.path, read(theirs.content))
    for header in ("host", "content-type", "authorization", "x-goog-api-key"):
        assert ours.headers.get(header) == theirs.headers.get(header)
