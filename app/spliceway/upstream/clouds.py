"""The three clouds' credentials, each from its own library's default chain. The libraries are optional extras."""

import time
from bisect import bisect_left
from datetime import UTC
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import httpx2 as httpx

from spliceway.upstream.credentials import put_key
from spliceway.upstream.leases import Lease, Leased, Unavailable

EXTRAS = {
    "aws": ("botocore", "botocore"),
    "gcp": ("google.auth", "google-auth[requests]"),
    "azure": ("azure.identity", "azure-identity"),
}
"""For each value of `auth`, the module that it imports and the package that holds that."""
STATIC_SECONDS = 900
"""Keys with no end are read again after this long, in case their file has changed."""


def missing_extra(auth: str) -> str | None:
    """The package to install, if `auth` needs one that is not there."""
    if auth not in EXTRAS:
        return None
    module, package = EXTRAS[auth]
    return None if find_spec(module.partition(".")[0]) and find_spec(module) else package


def credential(auth: str, url: str, region: str) -> Leased:
    if auth == "aws":
        return _aws("bedrock-mantle" if "bedrock-mantle" in url else "bedrock", region)
    if auth == "gcp":
        return _gcp()
    return _azure(
        "https://ai.azure.com/.default" if "/anthropic/" in url else "https://cognitiveservices.azure.com/.default"
    )


# Each is cached, so that models share a token, and it outlives a reload.


@cache
def _aws(service: str, region: str) -> Leased:
    return Leased("AWS", _AwsKeys(service, region).fetch, _sign_for_aws)


class _AwsKeys:
    def __init__(self, service: str, region: str) -> None:
        self._service, self._region = service, region
        self._source: Any = None

    def fetch(self) -> Lease:
        from botocore.auth import SigV4Auth
        from botocore.credentials import RefreshableCredentials
        from botocore.session import Session

        # One that is due refreshes itself when it is read. Any other has been refused, or comes from a file.
        if not isinstance(self._source, RefreshableCredentials) or not self._source.refresh_needed():
            session = Session()
            session.set_config_variable("region", session.get_config_variable("region") or self._region)
            self._source = session.get_credentials()
        if (source := self._source) is None:
            raise Unavailable("its default chain found none")
        keys, left = source.get_frozen_credentials(), float(STATIC_SECONDS)
        if isinstance(source, RefreshableCredentials):
            # botocore tells only whether they end within some time.
            left = bisect_left(range(86_400), True, key=lambda tenths: source.refresh_needed(tenths / 10)) / 10
        signer = SigV4Auth(keys, self._service, self._region)
        return Lease(signer, (keys.access_key, keys.secret_key, keys.token), time.time() + left - 0.1)


def _sign_for_aws(signer: Any, request: httpx.Request) -> None:
    from botocore.awsrequest import AWSRequest

    signed = AWSRequest("POST", str(request.url), {"content-type": request.headers["content-type"]}, request.read())
    signer.add_auth(signed)
    request.headers.update(signed.headers.items())


@cache
def _gcp() -> Leased:
    return Leased("Google Cloud", _fetch_from_google, lambda headers, request: request.headers.update(headers))


def _fetch_from_google() -> Lease:
    import google.auth
    from google.auth.transport.requests import Request

    source: Any = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
    source.refresh(Request())
    headers: dict[str, str] = {}
    source.apply(headers)
    ends = source.expiry.replace(tzinfo=UTC).timestamp() if source.expiry else time.time() + STATIC_SECONDS
    return Lease(headers, (source.token,), ends)


@cache
def _azure(scope: str) -> Leased:
    return Leased("Azure", partial(_fetch_from_azure, scope), partial(put_key, "authorization"))


def _fetch_from_azure(scope: str) -> Lease:
    from azure.identity import DefaultAzureCredential

    # A new one each time, since an old one would hand back the token that was refused.
    with DefaultAzureCredential() as source:
        token = source.get_token(scope)
    return Lease(token.token, (token.token,), token.expires_on)
