"""Well-formed requests, and the rarer parts of answers, for the fuzzers to start from."""

from testkit.formats import Json

LAST = {"role": "user", "content": "And the last question?"}
_IMAGE = "data:image/png;base64,aGk="
_PDF = "data:application/pdf;base64,aGk="
_SCHEMA = {
    "type": "object",
    "properties": {"a": {"anyOf": [{"$ref": "#/$defs/n"}, {"type": ["array", "null"], "items": {"enum": ["x"]}}]}},
    "required": ["a"],
    "additionalProperties": False,
    "$defs": {"n": {"type": "integer", "minimum": 0}},
}
_FUNCTION = {"name": "lookup", "description": "Looks up.", "parameters": _SCHEMA, "strict": True}
_CACHE = {"cache_control": {"type": "ephemeral"}}
_SAMPLING = {"model": "a/x", "stream": True, "temperature": 0.5, "top_p": 0.9}

_CHAT_CALL = {"id": "call_1", "type": "function", "function": {"name": "lookup", "arguments": '{"a": 1}'}}
_CHAT = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": [{"type": "text", "text": "Be kind.", **_CACHE}]},
        {"role": "user", "name": "ann", "content": [{"type": "image_url", "image_url": {"url": _IMAGE}}]},
        {"role": "assistant", "content": "Wait.", "reasoning_content": "Hm.", "tool_calls": [_CHAT_CALL]},
        {"role": "tool", "tool_call_id": "call_1", "content": "Four."},
        LAST,
    ],
    "tools": [{"type": "function", "function": _FUNCTION}],
    "max_tokens": 500,
}
_CHAT_EXTRAS = {
    "tool_choice": {"type": "function", "function": {"name": "lookup"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": _SCHEMA, "strict": True}},
    "stream_options": {"include_usage": True},
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "reasoning_effort": "high",
    "stop": ["END"],
    "n": 1,
    "parallel_tool_calls": False,
    "user": "u",
    "seed": 1,
    "max_completion_tokens": 9000,
    "verbosity": "low",
    "reasoning": {"effort": "low"},
    "top_k": 5,
}
_RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": _IMAGE}]},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sw:openai:encrypted:rs_1:aGk="},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "lookup", "arguments": '{"a": 1}'},
        {"type": "custom_tool_call", "call_id": "call_2", "name": "patch", "input": "+a"},
        {"type": "function_call_output", "call_id": "call_1", "output": [{"type": "input_text", "text": "Four."}]},
        {"type": "custom_tool_call_output", "call_id": "call_2", "output": "Done."},
        LAST,
    ],
    "tools": [
        {"type": "function", **_FUNCTION},
        {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "a"}},
        {"type": "namespace", "name": "web", "description": "Web.", "tools": [{"type": "function", **_FUNCTION}]},
    ],
}
_RESPONSES_EXTRAS = {
    "tool_choice": {"type": "function", "name": "lookup"},
    "text": {"format": {"type": "json_schema", "name": "s", "schema": _SCHEMA}, "verbosity": "low"},
    "reasoning": {"effort": "high", "summary": "auto"},
    "max_output_tokens": 500,
    "store": False,
    "include": ["reasoning.encrypted_content"],
    "metadata": {"a": "b"},
}
_BASE64 = {"type": "base64", "media_type": "image/png", "data": "aGk="}
_THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "sw:anthropic:signature::aGk="}
_USE = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {"a": 1}}
_RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [{"type": "text", "text": "Four."}]}
_ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief.", **_CACHE}],
    "messages": [
        {"role": "user", "content": [{"type": "image", "source": _BASE64}]},
        {"role": "assistant", "content": [_THOUGHT, {"type": "text", "text": "Wait."}, _USE]},
        {"role": "user", "content": [_RESULT]},
        LAST,
    ],
    "tools": [{"name": "lookup", "description": "Looks up.", "input_schema": _SCHEMA}],
    "max_tokens": 5000,
}
_ANTHROPIC_EXTRAS = {
    "tool_choice": {"type": "tool", "name": "lookup", "disable_parallel_tool_use": True},
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": _SCHEMA}},
    "stop_sequences": ["END"],
    "metadata": {"user_id": "u"},
    "top_k": 5,
}
REQUESTS: dict[str, tuple[Json, Json]] = {
    "chat": (_SAMPLING | _CHAT, _CHAT_EXTRAS),
    "responses": (_SAMPLING | _RESPONSES, _RESPONSES_EXTRAS),
    "anthropic": (_SAMPLING | _ANTHROPIC, _ANTHROPIC_EXTRAS),
}
"""For each API, a request and the fields that it may also have."""

RARE_IN_REQUESTS = [
    {"content": [{"type": "file", "file": {"file_data": _PDF, "filename": "a.pdf", "file_id": "file_1"}}]},
    {"content": [{"type": "input_file", "file_data": _PDF, "file_url": "https://a.example/a.pdf"}]},
    {"content": [{"type": "document", "source": {"type": "text", "data": "Hi."}, "title": "A"}]},
    {"content": [{"type": "input_audio", "input_audio": {"data": "aGk=", "format": "wav"}}]},
    {"content": [{"type": "redacted_thinking", "data": "aGk="}, {"type": "refusal", "refusal": "No."}]},
    {"tools": [{"type": "web_search"}, {"type": "web_search_20250305", "name": "web_search"}], "type": "custom"},
    {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "lookup"}]}},
    {"type": "item_reference", "previous_response_id": "resp_1~b", "conversation": "conv_1", "namespace": "web"},
    {"type": "additional_tools", "functions": [_FUNCTION], "function_call": "auto", "is_error": True, "prefix": True},
    {"extra_content": {"google": {"thought_signature": "aGk="}}, "container": "c", "continue_final_message": True},
    {"type": "configuration_update", "reasoning": {"effort": "high"}, "prompt_cache_options": {"prewarm": True}},
    {"type": "configuration_update", "text": {"format": {"type": "json_object"}}},
    {"role": "system", "clear_at": "next_user_message", "output_config": {"effort": "low"}},
    {"type": "agent_message", "encrypted": True, "encrypted_function_args": []},
    {"type": "compaction", "encrypted_content": "sw::summary::Four.", "tool_changes": [{"type": "tool_removal"}]},
    {"type": "compaction_trigger"},
    {"role": "system", "content": [{"type": "tool_addition", "tool": {"definition": {"name": "add"}}}]},
]
RARE_IN_ANSWERS = [
    {"refusal": "No.", "reasoning": "Hm.", "audio": {"id": "a"}, "function_call": {"name": "lookup"}},
    {"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}], "custom": {"name": "patch", "input": "+a"}},
    {"x_groq": {"usage": {"prompt_tokens": 1}}, "base_resp": {"status_code": 0}, "error": {"code": 500}},
    {"content_block": {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}},
    {"content_block": {"type": "redacted_thinking", "data": "aGk="}, "stop_reason": "pause_turn"},
    {"item": {"type": "web_search_call", "id": "ws_1", "status": "completed"}, "type": "response.refusal.delta"},
    {"item": {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c", "name": "patch", "input": "+a"}},
    {
        "promptFeedback": {"blockReason": "OTHER"},
        "executableCode": {"code": "1"},
        "codeExecutionResult": {"output": "1"},
    },
    {
        "groundingMetadata": {
            "groundingChunks": [{"web": {"uri": "https://a.example", "title": "A"}}],
            "groundingSupports": [{"segment": {"startIndex": 1, "endIndex": 9}, "groundingChunkIndices": [0, 3]}],
        }
    },
    {"citation": {"location": {"web": {"url": "https://a.example"}}}, "toolResult": {"toolUseId": "t"}},
    {"citationsContent": {"content": [{"text": "A."}], "citations": [{"title": "A"}]}, "type": "server_tool_use"},
    {"redactedContent": "aGk=", "throttlingException": {"message": "Wait."}, "willContinue": True},
    {"additionalModelResponseFields": {"stop_sequence": "END"}, "inlineData": {"data": "aGk="}},
    {"item": {"type": "clock_call", "id": "clk_1", "call_id": "c"}, "incomplete": True},
]
