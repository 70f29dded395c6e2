"""One conversation as a client of each API writes it: a system prompt, an image, and two tool calls under way."""

PNG = "iVBORw0KGgo="
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
IDS = ("functions.weather:0/" + "x" * 60, "functions.weather:1/" + "x" * 60)
CITIES = dict(zip(IDS, ("Oslo", "Lima"), strict=True))


def chat(image: bool = True) -> dict:
    picture = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}] * image
    calls = [
        {"id": id, "type": "function", "function": {"name": "weather", "arguments": f'{{"city":"{city}"}}'}}
        for id, city in CITIES.items()
    ]
    return {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Weather?"}, *picture]},
            {"role": "assistant", "content": "Looking.", "reasoning_content": "Two cities.", "tool_calls": calls},
            *({"role": "tool", "tool_call_id": id, "content": f"Rain in {city}"} for id, city in CITIES.items()),
        ],
        "tools": [{"type": "function", "function": {"name": "weather", "description": "Now", "parameters": SCHEMA}}],
        "max_tokens": 500,
        "temperature": 0.2,
        "reasoning_effort": "minimal",
    }


def responses(image: bool = True) -> dict:
    picture = [{"type": "input_image", "detail": "auto", "image_url": f"data:image/png;base64,{PNG}"}] * image
    summary = [{"type": "summary_text", "text": "Two cities."}]
    text = [{"type": "output_text", "text": "Looking.", "annotations": []}]
    return {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Weather?"}, *picture]},
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "first's own"},
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": text},
            *(
                {
                    "type": "function_call",
                    "id": f"fc_{c}",
                    "call_id": id,
                    "name": "weather",
                    "arguments": f'{{"city":"{c}"}}',
                }
                for id, c in CITIES.items()
            ),
            *({"type": "function_call_output", "call_id": id, "output": f"Rain in {c}"} for id, c in CITIES.items()),
        ],
        "tools": [{"type": "function", "name": "weather", "description": "Now", "parameters": SCHEMA, "strict": False}],
        "max_output_tokens": 500,
        "temperature": 0.2,
        "reasoning": {"effort": "minimal"},
    }


def anthropic(image: bool = True) -> dict:
    picture = [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}] * image
    thinking = {"type": "thinking", "thinking": "Two cities.", "signature": "first's own"}
    calls = [{"type": "tool_use", "id": id, "name": "weather", "input": {"city": city}} for id, city in CITIES.items()]
    results = [{"type": "tool_result", "tool_use_id": id, "content": f"Rain in {city}"} for id, city in CITIES.items()]
    return {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Weather?"}, *picture]},
            {"role": "assistant", "content": [thinking, {"type": "text", "text": "Looking."}, *calls]},
            {"role": "user", "content": results},
        ],
        "tools": [{"name": "weather", "description": "Now", "input_schema": SCHEMA}],
        "max_tokens": 500,
        "temperature": 0.2,
        "thinking": {"type": "enabled", "budget_tokens": 1024},
    }


CONVERSATIONS = {"chat": chat, "responses": responses, "anthropic": anthropic}
