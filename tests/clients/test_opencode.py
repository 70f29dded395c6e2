"""The opencode command line, configured as the page says, through each provider package that it has built in."""

import json

import pytest

from testkit.answer import TEXT, Tool
from tests.clients.page import snippet
from tests.clients.programs import MODULES, run
from tests.clients.turn import FAILURE, INTRO, SPLICED, assert_played, stage, stage_failure

pytestmark = pytest.mark.clients

PACKAGES = {"chat": "@ai-sdk/openai-compatible", "responses": "@ai-sdk/openai", "anthropic": "@ai-sdk/anthropic"}
OFFLINE = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1", "npm_config_offline": "true"}
SHELL = Tool.of("bash", command="echo high at 06:$((40 + 2)) | tee tide.txt", description="Look up the tide")


async def opencode(proxy, home, api):
    config = json.loads(snippet("opencode", proxy.url).replace(PACKAGES["chat"], PACKAGES[api]))
    (home / "opencode.json").write_text(json.dumps({**config, "share": "disabled", "enabled_providers": ["spliceway"]}))
    # Without a title it asks the model for one.
    return await run(MODULES / ".bin" / "opencode", "run", "--title", "Tides", "When?", home=home, **OFFLINE)


@pytest.mark.parametrize(
    ("api", "fallback"), [("chat", "anthropic"), ("responses", "chat"), ("anthropic", "responses")]
)
async def test_a_tool_turn_is_finished_over_splices(chain, tmp_path, api, fallback):
    proxy = await stage(chain, SPLICED, [api, fallback], (SHELL,))
    result = await opencode(proxy, tmp_path, api)
    assert (result.code, result.out) == (0, f"{INTRO}\n{TEXT}\n"), str(result)
    assert (tmp_path / "tide.txt").read_text() == "high at 06:42\n"
    assert_played(proxy, SPLICED, "06:42")


@pytest.mark.parametrize("api", PACKAGES)
async def test_a_final_failure_is_shown_with_its_text(chain, tmp_path, api):
    """Slow: opencode sends the request six times, over more than a minute, before it shows the error."""
    proxy = await stage_failure(chain, api)
    result = await opencode(proxy, tmp_path, api)
    assert result.code and FAILURE in result.err, str(result)
