"""Amazon Bedrock's Converse, which reaches every model there. Only upstreams speak it."""

from spliceway.dialects import translation
from spliceway.dialects.converse.adapt import adapt
from spliceway.dialects.converse.build import build
from spliceway.dialects.converse.encode import encode, streams
from spliceway.dialects.converse.reader import ConverseReader
from spliceway.dialects.dialect import Dialect
from spliceway.dialects.draft import Draft


class Converse(Dialect):
    name = "converse"
    path = "/converse"
    reader = ConverseReader
    build, adapt, encode = staticmethod(build), staticmethod(adapt), staticmethod(encode)
    continues_last_turn = True
    limit_path = ("inferenceConfig", "maxTokens")

    def url(self, draft: Draft) -> str:
        url = f"{draft.target.base_url}/model/{translation.model_in_url(draft.target.model)}{self.path}"
        return f"{url}-stream" if streams(draft) else url


DIALECT = Converse()
