"""The Codex command line, configured as the page says. It really runs the tools, in its own sandbox."""

from dataclasses import dataclass, replace
from functools import partial

import pytest

from testkit.answer import TEXT, Answer, Tool
from testkit.formats import Json
from testkit.scripts import cut_after, in_turn, model, status
from tests.clients.page import snippet
from tests.clients.programs import MODULES, run
from tests.clients.turn import (
    FAILURE,
    INTRO,
    SPLICED,
    STORIES,
    Story,
    assert_played,
    cut_in_text,
    healthy,
    slow,
    stage,
    stage_failure,
)

pytestmark = pytest.mark.clients

OFFLINE = "check_for_update_on_startup=false\nanalytics.enabled=false\nfeedback.enabled=false\nfeatures.plugins=false\n"
PATCH = "*** Begin Patch\n*** Add File: tide.txt\n+high at 06:42\n*** End Patch\n"
SHELL = Tool.of("exec_command", cmd="echo high at 06:$((40 + 2)) | tee tide.txt")


@dataclass
class Style:
    """Codex offers different tools to different model names."""

    model: str
    tools: tuple[Tool, ...]
    """Calls to them as a fallback sees them: flat functions. One writes tide.txt."""
    outputs: tuple[str, ...]
    """Something from the output of each."""


STYLES = {
    "unknown": Style("default", (SHELL, Tool.of("goals__get_goal")), ("06:42", '"goal":null')),
    "custom-tool": Style("gpt-5.5", (Tool.of("apply_patch", input=PATCH),), ("A tide.txt",)),
    "tools-in-input": Style(
        "openai/gpt-6.2-sol",
        (
            Tool.of("functions__exec", input=f"await tools.apply_patch({PATCH!r}); text(`sum ${{40 + 2}}`)"),
            Tool.of("clock__sleep", duration_ms=1),
        ),
        ("sum 42", "Sleep completed"),
    ),
}


async def codex(proxy, home, model="default", provider=""):
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(OFFLINE + snippet("Codex", proxy.url) + provider)
    (work := home / "work").mkdir()
    flags = "--skip-git-repo-check", "--sandbox", "workspace-write", "--model", model
    return await run(MODULES / ".bin" / "codex", "exec", *flags, "When is high tide?", home=home, cwd=work)


@pytest.mark.parametrize("story", ["both-steps-spliced", "down-then-back"])
@pytest.mark.parametrize("fallback", ["chat", "anthropic", "responses"])
@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
async def test_another_vendor_runs_its_tools(chain, tmp_path, style, fallback, story):
    proxy = await stage(chain, STORIES[story], ["responses", fallback], style.tools, alias={style.model: "a/x"})
    result = await codex(proxy, tmp_path, style.model)
    assert (result.code, result.out) == (0, TEXT + "\n"), str(result)
    assert INTRO in result.err
    assert (tmp_path / "work" / "tide.txt").read_text() == "high at 06:42\n"
    assert_played(proxy, STORIES[story], *style.outputs)


def native(item: Json):
    """A healthy step that ends in a call which only OpenAI's own models write."""

    async def script(answer, call):
        *events, last = call.format.events(replace(answer, tools=()))
        whole = {"id": "item_1", "call_id": "call_1", "status": "completed", **item}
        at = {"output_index": len(last["response"]["output"]), "item": whole}
        last["response"]["output"].append(whole)
        events += [{"type": f"response.output_item.{name}", **at} for name in ("added", "done")]
        call.open()
        await call.send(*({**event, "sequence_number": n} for n, event in enumerate([*events, last])))
        call.end()

    return lambda answer: partial(script, answer)


NATIVE = {
    "unknown": {"type": "function_call", "namespace": "goals", "name": "get_goal", "arguments": "{}"},
    "custom-tool": {"type": "custom_tool_call", "name": "apply_patch", "input": PATCH},
    "tools-in-input": {"type": "custom_tool_call", "namespace": "functions", "name": "exec", "input": "text('sum 42')"},
}


@pytest.mark.parametrize("fallback", ["chat", "anthropic"])
@pytest.mark.parametrize("name", NATIVE)
async def test_another_vendor_takes_over_after_a_native_call(chain, tmp_path, name, fallback):
    story, style = Story(native(NATIVE[name]), cut_in_text, [2, 1]), STYLES[name]
    proxy = await stage(chain, story, ["responses", fallback], style.tools, alias={style.model: "a/x"})
    result = await codex(proxy, tmp_path, style.model)
    assert (result.code, result.out) == (0, TEXT + "\n"), str(result)
    assert_played(proxy, story, style.outputs[name == "unknown"])


@pytest.mark.parametrize("fallback", ["chat", "anthropic", "responses"])
async def test_another_vendor_finds_and_runs_a_deferred_tool(chain, tmp_path, fallback):
    """For this model name Codex offers namespaced and MCP tools only once a search has found them."""
    calls = Tool.of("tool_search", query="get goal"), Tool.of("goals__get_goal")
    steps = in_turn(*(model(Answer(tools=(call,))) for call in calls), model())
    proxy = await chain(status(503), steps, apis=["responses", fallback], alias={"gpt-5.5": "a/x"})
    result = await codex(proxy, tmp_path, "gpt-5.5")
    assert (result.code, result.out) == (0, TEXT + "\n"), str(result)
    assert [b"goals__get_goal" in call.content for call in proxy.calls[1]] == [False, True, True]
    assert b'{\\"goal\\":null' in proxy.calls[1][-1].content


@pytest.mark.parametrize("lost", range(1, 6))
async def test_a_cut_among_the_closing_events_leaves_one_answer(chain, tmp_path, lost):
    """Codex takes the last finished message for the answer, whatever the deltas said."""
    story = Story(healthy, partial(cut_after, -lost, "close"), [2, 1])
    proxy = await stage(chain, story, ["responses", "chat"], (SHELL,))
    result = await codex(proxy, tmp_path)
    assert (result.code, result.out) == (0, TEXT + "\n"), str(result)
    assert result.err.count(TEXT) == 1 and proxy.counts[0] == 2


@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_a_final_failure_is_shown_with_its_text(chain, tmp_path, api):
    proxy = await stage_failure(chain, api)
    result = await codex(proxy, tmp_path)
    assert result.code and FAILURE in result.err and not result.out, str(result)
    assert proxy.counts == [1, 1]


@pytest.mark.parametrize(("keepalive", "survives"), [(0.3, True), (0, False)])
async def test_keepalives_hold_off_its_idle_timer(chain, tmp_path, keepalive, survives):
    story = replace(SPLICED, first=partial(slow, seconds=3))
    proxy = await stage(chain, story, ["responses", "chat"], (SHELL,), keepalive=keepalive)
    result = await codex(proxy, tmp_path, provider="stream_idle_timeout_ms = 1500\n")
    if survives:
        assert (result.code, result.out) == (0, TEXT + "\n"), str(result)
        assert_played(proxy, story, "06:42")
    else:
        assert result.code and "timed out" in result.err, str(result)
        assert (await proxy.logged())[0]["outcome"] == "client_left"
