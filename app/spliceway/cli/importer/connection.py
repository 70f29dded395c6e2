"""A deployment's URL, key, region and headers, as a provider's entry. Raises Unfit if it could not be called."""

import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from spliceway.cli.importer.tree import InputItem, first_of
from spliceway.cli.importer.values import Json, Unfit, secret, string, variable
from spliceway.cli.importer.vendors import Vendor
from spliceway.config.presets import Preset, presets
from spliceway.dialects.registry import DIALECTS, ENDPOINTS

_URL = r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::[1-9]\d{0,4})?(?:/[\w.~%:@+=,/-]*)?(?:\?api-version=[\w.-]+)?"
_ENDPOINTS = (*(dialect.path for dialect in DIALECTS.values() if dialect.path), *ENDPOINTS)
_REGION = r"[a-z0-9-]+"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,100}", re.ASCII)
_AZURE_VERSION = "2025-02-01-preview"
"""LiteLLM's default."""
_AZURE_IDENTITY = ("azure_ad_token", "tenant_id", "client_id", "client_secret", "azure_username", "azure_password")


class Connection:
    def __init__(self, model: InputItem, vendor: Vendor, params: InputItem, credential: InputItem | None) -> None:
        """`model` is where to list what has no key of its own. `credential` holds more values, by `params`' names."""
        self._model, self._vendor, self._params, self._credential = model, vendor, params, credential
        self._preset = presets().get(vendor.preset, Preset())

    def entry(self, id: str) -> Json:
        url = self._url()
        entry: Json = {"preset": self._vendor.preset, "base_url": url}
        match self._vendor.cloud:
            case "aws":
                entry |= self._aws(id)
            case "gcp":
                entry |= self._gcp()
            case "azure":
                entry |= {"base_url": self._azure_url(url), **self._azure_auth(url)}
            case "foundry":
                entry |= self._foundry(url) | self._azure_auth(url)
            case None:
                if url and self._vendor.any_host and not self._is_vendors_own(url):
                    del entry["preset"]
                entry["api_key"] = self._key(url)
        entry["headers"] = self._headers()
        return {name: value for name, value in entry.items() if value}

    def _take(self, *names: str) -> InputItem | None:
        own = first_of(*map(self._params.take, names))
        shared = first_of(*map(self._credential.take, names)) if self._credential else None
        return first_of(shared, own)

    def _string(self, form: str, what: str, *names: str) -> str:
        item = self._take(*names)
        if item is None or item.text == "":
            return ""
        if (value := string(item, form)) is None:
            raise Unfit(item, f"is neither {what} nor os.environ/NAME")
        return value

    def _url(self) -> str:
        names = (
            ("aws_bedrock_runtime_endpoint", "api_base") if self._vendor.cloud == "aws" else ("api_base", "base_url")
        )
        url = self._string(_URL, "a plain http(s) URL", *names) or self._vendor.url
        if not url:
            if not self._vendor.preset:
                raise Unfit(self._model, "names a provider that has no preset, and there is no api_base")
            return ""
        if url.startswith("$"):
            if self._vendor.suffix and (item := self._take(*names)):
                item.change(f"{self._vendor.suffix} is added to it, so the variable must not end in that")
            return url + self._vendor.suffix
        url, _, query = url.partition("?")
        try:
            path = urlsplit(url).path if urlsplit(url).port != 0 else ""
        except ValueError:
            raise Unfit(self._take(*names) or self._model, "has no valid host and port") from None
        host, path = url.removesuffix(path), path.rstrip("/")
        path = next((path.removesuffix(end) for end in _ENDPOINTS if path.endswith(end)), path).rstrip("/")
        if path.endswith(_ENDPOINTS):
            raise Unfit(self._take(*names) or self._model, "ends in two endpoints")
        url = host + path.removesuffix(self._vendor.suffix) + self._vendor.suffix
        return f"{url}?{query}" if query else "" if url == self._preset.base_url else url

    def _is_vendors_own(self, url: str) -> bool:
        hosts = [urlsplit(self._preset.base_url or "").hostname or "", *self._preset.hosts]
        return url.startswith("https:") and any(fnmatchcase(urlsplit(url).hostname or "", host) for host in hosts)

    def _given_key(self) -> str:
        item = self._take("api_key")
        if item is None or item.text == "":
            return ""
        if (key := secret(item)) is None:
            raise Unfit(item, "is neither a key in ASCII with no space, nor os.environ/NAME")
        return key

    def _key(self, url: str) -> str:
        """Empty where the preset finds the same key."""
        theirs, ours = self._vendor.keys, [] if url else self._preset.key_variables
        key = self._given_key()
        if not key and theirs:
            key = f"${{{theirs[0]}{'' if self._vendor.needs_key else ':-'}}}"
            if len(theirs) > 1:
                self._model.change(f"its key is taken from {theirs[0]}. LiteLLM also reads {', '.join(theirs[1:])}")
            elif url and self._vendor.any_host:
                self._model.change(f"it has no api_key, so its server is sent {theirs[0]}, as by LiteLLM")
        return "" if ours and key == f"${{{ours[0]}}}" else key

    def _aws(self, id: str) -> Json:
        for name in ("aws_access_key_id", "aws_secret_access_key", "aws_session_token"):
            if (item := self._take(name)) and variable(item) != f"${{{name.upper()}}}":
                item.skip(f"AWS's default credentials are used. Set {name.upper()}")
        in_arn = re.match(rf"arn:[\w-]+:bedrock:({_REGION}):", id)
        region = self._string(_REGION, "a region", "aws_region_name") or (in_arn[1] if in_arn else "")
        if not region:
            self._model.change("it has no region, so AWS_REGION_NAME is used, or else us-west-2. Check that")
        return {"region": region or "${AWS_REGION_NAME:-us-west-2}", "api_key": self._given_key()}

    def _gcp(self) -> Json:
        project = self._string(r"[\w.:-]+", "a project's id", "vertex_project", "vertex_ai_project")
        region = self._string(_REGION, "a region", "vertex_location", "vertex_ai_location")
        if not project:
            self._model.change("it has no project, so VERTEXAI_PROJECT must be set. Credentials do not supply one")
        return {"project": project or "${VERTEXAI_PROJECT}", "region": region or "${VERTEXAI_LOCATION:-us-central1}"}

    def _azure_url(self, url: str) -> str:
        url, _, in_url = url.partition("?api-version=")
        version = self._string(r"[\w.-]+", "a version", "api_version")
        if in_url and version not in ("", in_url) and (item := self._take("api_version")):
            item.skip("the version in api_base overrides it")
        version = in_url or version
        path = "" if url.startswith("$") else urlsplit(url).path
        if path.endswith("/v1") or version in ("v1", "latest", "preview"):
            return url.removesuffix("/openai")
        if path and not path.startswith("/openai"):
            raise Unfit(self._take("api_base") or self._model, "has a path before /openai, which the dated API loses")
        if not version and not path:
            self._model.change(f"it has no api_version, so Azure's v1 API is used. LiteLLM uses {_AZURE_VERSION}")
            return url
        return f"{url}?api-version={version or _AZURE_VERSION}"

    def _foundry(self, url: str) -> Json:
        """A Foundry resource serves every API under its host. Other hosts serve one model, in OpenAI's API."""
        if url.startswith("$"):
            self._model.change(
                "its URL's variable must hold only the resource, as in https://NAME.services.ai.azure.com"
            )
            return {}
        if self._is_vendors_own(url):
            return {"base_url": f"https://{urlsplit(url).netloc}"}
        return {"preset": ""}

    def _azure_auth(self, url: str) -> Json:
        identity = [item for name in _AZURE_IDENTITY if (item := self._take(name))]
        for item in identity:
            item.skip("`auth: azure` uses Azure's default credentials. See docs/clouds.md")
        if identity and not self._given_key():
            return {"auth": "azure"}
        return {"api_key": self._key(url)}

    def _headers(self) -> dict[str, str]:
        headers = {}
        if item := self._take("organization"):
            if value := string(item, r"[ -~]+"):
                headers["OpenAI-Organization"] = value
            else:
                item.skip("it must be printable ASCII, or os.environ/NAME")
        for section in filter(None, map(self._take, ("headers", "extra_headers"))):
            for name, item in section.entries().items():
                if _HEADER_NAME.fullmatch(name) and (value := string(item, r"[ -~]*")) is not None:
                    headers[name] = value
                else:
                    item.skip("a header must be printable ASCII, or one whole os.environ/NAME")
        return headers
