"""Libraries for structured output, over `openai -> anthropic` with the primary down. Each forces a tool call."""

import json

import pytest

from testkit.answer import Answer, Tool
from testkit.scripts import status
from tests.clients.programs import python
from tests.vendors import rules

pytestmark = pytest.mark.clients

PRELUDE = """
from pydantic import BaseModel, Field
class Tide(BaseModel):
    harbour: str
    metres: int = Field(ge=0)
URL, MODEL, QUESTION = "{url}/v1", "gpt-4.1", "How high is the tide?"
"""
PROGRAMS = {
    "instructor": """
import instructor, openai
client = instructor.from_openai(openai.OpenAI(base_url=URL, api_key="unused"))
tide = client.chat.completions.create(model=MODEL, response_model=Tide, messages=[dict(role="user", content=QUESTION)])
""",
    "pydantic-ai": """
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=URL, api_key="unused"))
tide = Agent(model, output_type=Tide).run_sync(QUESTION).output
""",
    "llama-index": """
from llama_index.core import PromptTemplate
from llama_index.llms.openai import OpenAI
tide = OpenAI(model=MODEL, api_base=URL, api_key="unused").structured_predict(Tide, PromptTemplate(QUESTION))
""",
    "openai-parse": """
import openai
client, messages = openai.OpenAI(base_url=URL, api_key="unused"), [dict(role="user", content=QUESTION)]
tide = client.chat.completions.parse(model=MODEL, response_format=Tide, messages=messages).choices[0].message.parsed
""",
}
TIDE = {"harbour": "Brest", "metres": 7}


async def claude(call):
    """It refuses what current Claude models refuse, and calls a tool only if it is asked to in words."""
    rules.check("anthropic", call.path, call.headers, call.body)
    asked = "You must answer this turn by calling" in str(call.body.get("system"))
    await call.answer(Answer(tools=(Tool.of(call.body["tools"][0]["name"], **TIDE),)) if asked else json.dumps(TIDE))


@pytest.mark.parametrize("name", PROGRAMS)
async def test_the_object_arrives_from_claude(upstream, start_proxy, tmp_path, name):
    down, spare = await upstream(status(503)), await upstream(claude)
    models = {"gpt-4.1": {"fallback": [f"anthropic/{rules.MODELS['anthropic']}"]}}
    providers = {"openai": down.provider(models=models), "anthropic": spare.provider("anthropic")}
    proxy = await start_proxy({"provider": providers, "retry": {"max_retries": 0}})
    result = await python(f"{PRELUDE.format(url=proxy.url)}{PROGRAMS[name]}print(tide.model_dump_json())", tmp_path)
    assert result.code == 0 and json.loads(result.out) == TIDE, str(result)
    assert (len(down.calls), len(spare.calls)) == (1, 1)
