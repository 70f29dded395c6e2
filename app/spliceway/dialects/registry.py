"""Each API's reader and writer, by the API's name."""

from spliceway.dialects.anthropic.reader import AnthropicReader
from spliceway.dialects.anthropic.writer import AnthropicWriter
from spliceway.dialects.chat.reader import ChatReader
from spliceway.dialects.chat.writer import ChatWriter
from spliceway.dialects.plain.reader import PlainReader
from spliceway.dialects.plain.writer import PlainWriter
from spliceway.dialects.reader import Reader
from spliceway.dialects.responses.reader import ResponsesReader
from spliceway.dialects.responses.writer import ResponsesWriter
from spliceway.dialects.writer import Writer

READERS: dict[str, type[Reader]] = {
    "chat": ChatReader,
    "responses": ResponsesReader,
    "anthropic": AnthropicReader,
    "plain": PlainReader,
}
WRITERS: dict[str, type[Writer]] = {
    "chat": ChatWriter,
    "responses": ResponsesWriter,
    "anthropic": AnthropicWriter,
    "plain": PlainWriter,
}
