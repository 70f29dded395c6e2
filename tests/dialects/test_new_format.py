"""A wire format is one folder and one line. This adds a toy one to a copy of the package, as the docs say to."""

import shutil
from pathlib import Path

import pytest

import spliceway
from testkit.answer import APIS, KEY, TEXT
from testkit.scripts import cut
from tests.support.clients import ask

TOY = '''
"""The model is in the URL, the key in its own header, and each line of a reply is a piece of text."""
from spliceway import wire
from spliceway.dialects.dialect import Dialect
from spliceway.dialects.frames import LIVE, Frame
from spliceway.dialects.prompt import text_of
from spliceway.dialects.reader import Reader


class Lines:
    rest = b""

    def feed(self, data):
        *lines, self.rest = (self.rest + data).split(b"\\n")
        return [(b"", line) for line in lines]

    def close(self):
        return []


class ToyReader(Reader):
    def framer(self, content_type, start, max_event):
        return Lines()

    def read(self, name, data):
        if data == b"END":
            self.finish, self.done = "stop", True
            return None
        return Frame(LIVE, text=data.decode())

    def whole(self, body):
        raise ValueError


class Toy(Dialect):
    name, path, reader, key_header = "toy", "/say", ToyReader, "x-toy-key"

    def build(self, prompt, draft):
        return {"said": [text_of(turn.parts) for turn in prompt.turns]}

    def adapt(self, draft):
        if draft.rest:
            draft.fields["said"] += [draft.rest.partial, draft.rest.instruction]

    def url(self, draft):
        return f"{draft.target.base_url}/{draft.target.model}/say"

    def encode(self, draft):
        return wire.dumps(draft.fields)


DIALECT = Toy()
'''


async def toy_model(call):
    call.open({"content-type": "text/plain"})
    await call.raw(f"{TEXT[:50]}\n{TEXT[50:]}\nEND\n")
    call.end()


@pytest.fixture
def with_toy(tmp_path):
    package = shutil.copytree(Path(spliceway.__file__).parent, tmp_path / "source/spliceway")
    (package / "dialects/toy").mkdir()
    (package / "dialects/toy/__init__.py").write_text(TOY)
    base = package / "config/base.py"
    base.write_text(base.read_text().replace('"anthropic"', '"anthropic", "toy"'))
    return {"PYTHONPATH": str(package.parent)}


async def test_a_new_format_answers_and_finishes_cut_answers_for_every_client(with_toy, upstream, spawn_proxy):
    first, toy = await upstream(cut()), await upstream(toy_model)
    providers = {"a": first.provider(models={"x": {"fallback": ["b/y"]}}), "b": toy.provider("toy")}
    proxy = await spawn_proxy({"provider": providers, "retry": {"max_retries": 0}}, env=with_toy)
    for api in APIS:
        assert [(await ask(proxy, api, model=model)).text for model in ("b/y", "a/x")] == [TEXT, TEXT]
    assert {(call.path, call.headers["x-toy-key"]) for call in toy.calls} == {("/v1/y/say", KEY)}
    assert [len(call.body["said"]) for call in toy.calls[:2]] == [1, 3]
