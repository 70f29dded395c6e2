"""The command, what it lists, and files that are odd or wrong."""

import json
import sys

import pytest
import yaml

from spliceway.cli import main as cli
from spliceway.cli.importer.convert import convert
from spliceway.errors import ConfigError

SMALL = "model_list:\n  - model_name: 4.10\n    litellm_params: {model: groq/a}\n"
WANTED = {"provider": {"groq": {}}, "alias": {"4.10": "groq/a"}}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))


def test_all_that_is_left_is_listed_with_its_line_and_without_its_value(tmp_path, monkeypatch, capsys):
    (tmp_path / "in.yaml").write_text("""\
include: [more.yaml]
model_list:
  - model_name: a
    litellm_params:
      model: bedrock/x
      aws_region_name: us-east-1
      aws_secret_access_key: hush
      timeout: hush
      made_up: {deep: hush}
  - model_name: b
    litellm_params: {model: groq/b, api_base: "https://user:hush@example.com"}
router_settings: {num_retries: 1}
router_settings:
  fallbacks: [{a: [b]}]
environment_variables: {TOKEN: hush}
""")
    monkeypatch.setattr(sys, "argv", ["spliceway", "import", str(tmp_path / "in.yaml")])
    cli.main()
    out, err = capsys.readouterr()
    assert [line.split(": ")[:2] for line in map(str.strip, err.splitlines()[1:])] == [
        ["line 1", "include"],
        ["line 7", "model_list[0].litellm_params.aws_secret_access_key"],
        ["line 8", "model_list[0].litellm_params.timeout"],
        ["line 9", "model_list[0].litellm_params.made_up"],
        ["line 10", "model_list[1]"],
        ["line 12", "router_settings"],
        ["line 14", "router_settings.fallbacks[0].a[0]"],
        ["line 15", "environment_variables"],
    ]
    assert out.endswith("".join(f"# {line}\n" for line in err.splitlines()))
    assert "hush" not in out


@pytest.mark.parametrize(
    "data",
    [
        SMALL.encode("utf-8-sig"),
        SMALL.encode("utf-16"),
        SMALL.replace("\n", "\r\n").encode(),
        json.dumps(
            {"model_list": [{"model_name": "4.10", "litellm_params": {"model": "groq/a"}}]}, indent="\t"
        ).encode(),
        b"x: &x {model: groq/a}\n" + SMALL.replace("model: groq/a", "<<: *x").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "json", "merge"],
)
def test_other_spellings_give_the_same_config(data):
    assert yaml.safe_load(convert("in", data)[0]) == WANTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a: [", "not valid YAML"),
        ("\x00", "not UTF-8"),
        ("- a", "not a LiteLLM"),
        ("provider: {groq: {}}", "not a LiteLLM"),
        ("model_list: {a: b}", "model_list: it must be a list"),
        ("model_list: [a]", "needs a model_name"),
        ("model_list: !ENV a", "YAML tag"),
        ("model_list: {{ models }}", "template"),
        ("model_list: &a [*a]", "refers to itself"),
        ("[" * 100_000, "nesting depth"),
        (LAUGHS, "anchors expand"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_wrong_file_gets_its_cause(text, cause):
    with pytest.raises(ConfigError, match=cause):
        convert("in", text.encode())


def test_a_long_line_of_fallbacks_does_not_square_the_output():
    def size(count):
        models = [{"model_name": f"m{n:03}", "litellm_params": {"model": "groq/a"}} for n in range(count)]
        lists = [{f"m{n:03}": [f"m{(n + 1) % count:03}"]} for n in range(count)]
        return len(
            convert("in", json.dumps({"model_list": models, "router_settings": {"fallbacks": lists}}).encode())[0]
        )

    assert size(200) < 4.5 * size(50)
