"""Kill a real model in mid-answer, behind a real proxy, and see what the openai SDK receives.

    uv run python bench/seam/run.py DIR instruction|prefill|apis

DIR keeps the models, which are fetched on the first run. llama.cpp's llama-server must be installed.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import openai
from judge import faults
from servers import HOST, Tap, answer_text, running

from testkit.ports import reserved_port

HERE = Path(__file__).parent
MODELS = {size: f"SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")} | {"3B": "SmolLM3-3B"}
PRIMARY, FALLBACK = "primary-model", "fallback-model"
ENGLISH_KINDS = ("", "prose", "code", "table")
"""In other languages the smaller models write loops, so there the 1.7B is the one that is killed."""
# For each mode: the upstream APIs, whether prefill is allowed, and the number of prompts for each API.
MODES = {
    "instruction": (["chat"], False, 60),
    "prefill": (["chat"], True, 20),
    "apis": (["chat", "responses", "anthropic"], True, 2),
}


@dataclass
class Trial:
    api: str
    kind: str
    prompt: str
    sent: str = ""
    rest: str = ""
    written: list[str] = field(default_factory=list)
    """What the fallback wrote, each time that it was asked."""
    finish: str | None = None
    error: str | None = None
    faults: list[str] = field(default_factory=list)


def weights(options: argparse.Namespace, size: str) -> Path:
    file = options.dir / f"{MODELS[size]}.gguf"
    if not file.exists():
        subprocess.run(["uv", "run", str(HERE / "models.py"), str(options.dir), file.stem], check=True)
    return file


def llama(options: argparse.Namespace, size: str, name: str, port: int) -> AbstractContextManager[subprocess.Popen]:
    command = [options.llama_server, "-m", str(weights(options, size)), "--alias", name, "-c", "2048", "-np", "1"]
    command += ["-t", str(options.threads), "--no-warmup", "--fit", "off", "--host", HOST, "--port", str(port)]
    return running(command, f"http://{HOST}:{port}/health")


def config(api: str, prefill: bool, primary: int, fallback: int) -> dict:
    def provider(port: int) -> dict:
        quirks = {} if prefill else {"quirks": {"prefill": False}}
        return {"preset": "llama.cpp", "api": api, "base_url": f"http://{HOST}:{port}/v1", **quirks}

    first = provider(primary) | {"models": {PRIMARY: {"fallback": [f"second/{FALLBACK}"]}}}
    providers = {"first": first, "second": provider(fallback)}
    return {"provider": providers, "retry": {"max_retries": 0}, "health": {"enabled": False}}


def ask(client: openai.OpenAI, trial: Trial, primary: subprocess.Popen, after: int, settings: dict) -> None:
    """Stream one answer, and send the primary SIGKILL once `after` deltas have arrived."""
    request = {"messages": [{"role": "user", "content": trial.prompt}], **settings}
    try:
        with client.chat.completions.stream(model=f"first/{PRIMARY}", **request) as stream:
            for event in stream:
                if event.type != "chunk" or not event.chunk.choices:
                    continue
                text = event.chunk.choices[0].delta.content or ""
                if FALLBACK in event.chunk.model:
                    trial.rest += text
                elif text:
                    trial.sent += text
                    if (after := after - 1) == 0:
                        primary.kill()
            choice = stream.current_completion_snapshot.choices[0]
        assert choice.message.content == trial.sent + trial.rest
        trial.finish = choice.finish_reason
    except openai.APIError as error:
        trial.error = error.message


def trials(options: argparse.Namespace, api: str, prefill: bool, prompts: list[str], fallback: int) -> Iterator[Trial]:
    rng, tap, first, port = random.Random(options.seed), Tap(fallback), reserved_port(), reserved_port()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "config.json")
        file.write_text(json.dumps(config(api, prefill, first, tap.port)))
        serve = [str(Path(sys.executable).with_name("spliceway")), "serve", "--config", str(file), "--port", str(port)]
        with running(serve, f"http://{HOST}:{port}/healthz"):
            client = openai.OpenAI(base_url=f"http://{HOST}:{port}/v1", api_key="none", max_retries=0)
            for line in prompts:
                kind, _, prompt = line.rpartition("\t")
                size = options.primary or ("360M" if kind in ENGLISH_KINDS else "1.7B")
                after = rng.randint(8, 48)
                # An answer that ends before the kill is no trial: ask again, and kill sooner.
                while True:
                    trial = Trial(api, kind or "prose", prompt)
                    settings = {"max_tokens": after + options.more_tokens, "temperature": options.temperature}
                    tap.replies.clear()
                    with llama(options, size, PRIMARY, first) as primary:
                        ask(client, trial, primary, after, settings)
                    if tap.replies or trial.error or not (after := after // 2):
                        break
                trial.written = [answer_text(reply) for reply in tap.replies]
                if not tap.replies:
                    trial.error = trial.error or "The fallback was not asked."
                elif trial.finish:
                    by_prefill = prefill and len(trial.written) == 1
                    trial.faults = faults(trial.sent, trial.rest, trial.written[-1], prefill=by_prefill)
                yield trial


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--llama-server", default="llama-server", help="the program's path")
    parser.add_argument("--prompts", type=Path, default=HERE / "prompts.txt", help="one a line: kind, tab, prompt")
    parser.add_argument("--count", type=int, help="how many prompts to use")
    parser.add_argument("--primary", choices=MODELS, help="the model that is killed (default: by kind)")
    parser.add_argument("--fallback", choices=MODELS, default="1.7B", help="the model that continues")
    parser.add_argument("--threads", type=int, default=2, help="for each server; they take turns")
    parser.add_argument("--more-tokens", type=int, default=56, help="how far the token limit lies past the cut")
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0, help="chooses where each answer is cut")
    parser.add_argument("--out", type=Path, help="write each trial here as a line of JSON")
    return parser.parse_args()


def summary(name: str, done: list[Trial]) -> str:
    joined = [trial for trial in done if trial.finish and not trial.error]
    at_once, flagged = sum(len(trial.written) == 1 for trial in joined), sum(bool(trial.faults) for trial in joined)
    return f"{name}: {len(joined)} of {len(done)} joined, {at_once} when first asked; {flagged} flagged as garbled"


def main() -> None:
    options = arguments()
    apis, prefill, count = MODES[options.mode]
    prompts = options.prompts.read_text("utf-8").splitlines()[: options.count or count]
    done, fallback = [], reserved_port()
    with llama(options, options.fallback, FALLBACK, fallback):
        for api in apis:
            for trial in trials(options, api, prefill, prompts, fallback):
                done.append(trial)
                outcome = "error" if trial.error else ", ".join(trial.faults) or trial.finish
                print(f"{len(done):3} {outcome:8} {trial.sent[-50:]!r} + {trial.rest[:50]!r}", flush=True)
                if options.out:
                    options.out.write_text(
                        "".join(json.dumps(asdict(each), ensure_ascii=False) + "\n" for each in done), "utf-8"
                    )
    for kind in sorted({trial.kind for trial in done}):
        print(summary(kind, [trial for trial in done if trial.kind == kind]))
    for api in apis:
        print(summary(api, [trial for trial in done if trial.api == api]))


if __name__ == "__main__":
    main()
