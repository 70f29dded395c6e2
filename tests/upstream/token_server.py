"""Each cloud's source of tokens, on loopback, and the variables that send its library there and nowhere else."""

import json
import threading
import time
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa


class TokenServer(ThreadingHTTPServer):
    """Token `n` is `canary-token-n`. The first ones last for `lifetimes`, and the others for an hour."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ends: list[float] = []
        self.paths: list[str] = []
        self.lifetimes, self.broken = [], False
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def is_valid(self, token: str) -> bool:
        return time.time() < self.ends[int(token.rpartition("-")[2]) - 1]

    def environment(self, home: Path) -> dict[str, str]:
        """All that the proxy's process is given. Every metadata lookup is switched off or pointed here."""
        (home / "empty").write_text("")
        account = {"type": "service_account", "client_email": "a@made-up.example", "private_key": _private_key()}
        (home / "account.json").write_text(json.dumps(account | {"token_uri": f"http://{self.host}/gcp"}))
        return {
            "HOME": str(home),
            "PATH": "",
            "AWS_EC2_METADATA_DISABLED": "true",
            **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], str(home / "empty")),
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://{self.host}/aws",
            "NO_GCE_CHECK": "true",
            **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], self.host),
            "CLOUDSDK_CONFIG": str(home),
            "GOOGLE_CLOUD_QUOTA_PROJECT": "pays",
            "GOOGLE_CLOUD_PROJECT": "acme",
            "GOOGLE_APPLICATION_CREDENTIALS": str(home / "account.json"),
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": f"http://{self.host}/azure",
            "IDENTITY_HEADER": "made-up",
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{self.host}",
            # Anything else that a library might call ends here too.
            "HTTPS_PROXY": f"http://{self.host}",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        server = self.server
        self.rfile.read(int(self.headers.get("content-length", 0)))
        server.paths.append(self.path)
        if server.broken:
            return self.send_error(400)
        seconds = [*server.lifetimes[len(server.ends) :], 3600][0]
        server.ends.append(ends := time.time() + seconds)
        token = f"canary-token-{len(server.ends)}"
        aws = {"AccessKeyId": "AKIDMADEUP", "SecretAccessKey": "made-up-secret", "Token": token}
        fields = aws | {"Expiration": datetime.fromtimestamp(ends, UTC).isoformat(), "access_token": token}
        body = json.dumps(fields | {"expires_in": seconds, "expires_on": int(ends)}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


@cache
def _private_key() -> str:
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
