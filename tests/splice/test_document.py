import select
import socket

import pytest

from spliceway.splice.document import complete
from spliceway.splice.seam import SeamError

SENT = '{"name": "Wh'
SCHEMA = {
    "type": "object",
    "properties": {"name": {"$ref": "#/$defs/name"}, "size": {"type": "integer"}},
    "required": ["name", "size"],
    "$defs": {"name": {"type": "string", "maxLength": 6}},
}


@pytest.mark.parametrize(
    ("after", "kept"), [("", ""), ("\n", "\n"), ("\n```", ""), ("```", ""), ("\n\nThat is all.", "")]
)
def test_a_fence_or_remark_after_the_document_is_dropped(after, kept):
    assert complete(SENT, 'itby", "size": 3}' + after, SCHEMA) == 'itby", "size": 3}' + kept


@pytest.mark.parametrize(
    "rest",
    [
        'itby"',
        'itby"}, "size": 3}',
        'itby"}}',
        'itby"}\n{"name": "Hull"}',
        'itby", "size": NaN}',
        '", "a": ' + "[" * 9999,
    ],
    ids=range(6),
)
def test_anything_but_one_json_document_is_refused(rest):
    with pytest.raises(SeamError):
        complete(SENT, rest, {})


@pytest.mark.parametrize("rest", ['itby"}', 'itby", "size": "3"}', 'itehaven", "size": 3}'])
def test_the_document_must_fit_its_schema(rest):
    assert complete(SENT, rest, {}) == rest
    with pytest.raises(SeamError, match="does not fit"):
        complete(SENT, rest, SCHEMA)


def test_a_document_that_was_whole_needs_nothing():
    assert complete(" [1]\n", "Done.", {}) == ""


def test_a_split_surrogate_pair_is_one_character():
    assert complete('"\ud83c', '\udf0a"', {"const": "🌊"}) == '\udf0a"'


@pytest.mark.parametrize("schema", [{"type": "text"}, {"required": 3}, {"$ref": "#/no"}, {"$schema": []}])
def test_a_broken_schema_fails_the_attempt(schema):
    with pytest.raises(SeamError, match="cannot be checked"):
        complete(SENT, '"}', schema)


def test_a_remote_reference_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(SeamError, match="cannot be checked"):
            complete(SENT, '"}', {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema"})
        assert not select.select([server], [], [], 0)[0]


def test_space_that_json_does_not_allow_is_dropped_after_a_document():
    assert complete('{"a": ', "1}\xa0", {}) == "1}"


def test_a_continued_document_may_not_repeat_a_key():
    with pytest.raises(SeamError):
        complete('{"a": 1,', '"a": 1, "b": 2}', {})


def test_a_pattern_may_use_a_unicode_class():
    assert complete('"Zo', 'ë"', {"pattern": r"^\p{L}+$"}) == 'ë"'
    with pytest.raises(SeamError, match="does not fit"):
        complete('"' + "word " * 40, '!"', {"pattern": r"^(\w+\s?)*$"})
