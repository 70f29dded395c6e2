"""Where a provider's models are served: from its `base_url`, or from a cloud's region and project."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, urlsplit

from spliceway.config.base import DEFAULT_API, Api
from spliceway.config.presets import Preset
from spliceway.config.schema import Provider
from spliceway.dialects.registry import ENDPOINTS

_REGION_IN_HOST = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.")
_API_VERSION = re.compile(r"api-version=[\w.-]+")


class Endpoint:
    def __init__(
        self, section: Provider, preset: Preset, headers: Mapping[str, str], variables: Mapping[str, str]
    ) -> None:
        self._preset, self._cloud, cloud = preset, preset.cloud, preset.cloud
        url, _, query = (section.base_url or preset.base_url or "").strip().partition("?")
        in_host = _REGION_IN_HOST.search(url)
        self.region = section.region or (
            in_host[1] if in_host else _first(variables, cloud.region_variables if cloud else [])
        )
        self.region = self.region or (cloud.region if cloud else "")
        self.project = section.project or _first(variables, cloud.project_variables if cloud else [])
        if cloud and not url and self.region:
            url = cloud.hosts.get(self.region, cloud.hosts.get("*", "")).format(region=self.region)
        self.query = query if _API_VERSION.fullmatch(query) else ""
        """Azure's, which goes with every call."""
        url = url.rstrip("/")
        if self.query:
            # Its portal shows a deployment's whole URL.
            url = next((url.removesuffix(path) for path in ENDPOINTS if url.endswith(path)), url)
        self.url = url if self.query or not query else f"{url}?{query}"
        self._only_host = url.count("/") == 2
        """A cloud's preset then adds the path of each API."""
        self._openai_path: str = preset.quirks.get("openai_path", "")
        # That path, or a bearer token in the file, is meant for the vendor's compatible endpoint.
        compatible = self._openai_path and (url.endswith(self._openai_path) or "authorization" in headers)
        self.api: Api = section.api or (DEFAULT_API if compatible else preset.api)
        self.apis: list[Api] = [*cloud.paths] if cloud and self._only_host else []

    @property
    def is_vendors_own(self) -> bool:
        """A preset's key variable must never reach the third party that borrows the preset."""
        try:
            url, own = urlsplit(self.url), urlsplit(self._preset.base_url or "")
            hosts = [own.hostname or "", *self._preset.hosts]
            secure = url.scheme in ("https", own.scheme)
            return secure and any(fnmatchcase(url.hostname or "?", host) for host in hosts)
        except ValueError:
            return False

    @property
    def default_auth(self) -> str | None:
        """For a provider with no key. A third party's endpoint that borrows the preset gets no cloud credential."""
        return self._cloud.auth if self._cloud and (self._only_host or self.is_vendors_own) else None

    @property
    def lacks_project(self) -> bool:
        return bool(self._cloud and self._cloud.project_variables and self._only_host and not self.project)

    def place(self, model: str, named: Api | None, speaks: list[Api]) -> tuple[str, Api, dict[str, Any]]:
        """A model's base URL and usual API, and the quirks that follow from them.

        `named` is the API that the file gives it, and `speaks` those that its preset does.
        """
        api, url = named or self.api, self.url
        if self._openai_path and api != self._preset.api:
            return url + self._openai_path * (url == self._preset.base_url), api, {"openai_path": None}
        if not (cloud := self._cloud) or not (self._only_host or (self.query and not url.endswith("/v1"))):
            return url, api, {}
        host, first = "/".join(url.split("/")[:3]), named or next(iter(speaks), cloud.api)
        path = cloud.paths.get(first, "").format(project=self.project, region=self.region)
        if re.search(r"=\d", self.query) and path == cloud.paths[DEFAULT_API]:
            # Azure's dated API names the deployment in its path.
            deployment = url.partition("/deployments/")[2] or quote(model, safe="")
            path = f"/openai/deployments/{deployment}"
        return host + path, DEFAULT_API if speaks else first, {"messages_path": None}


def _first(variables: Mapping[str, str], names: list[str]) -> str:
    return next((value for name in names if (value := variables.get(name, "").strip())), "")
