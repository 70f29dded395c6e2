import shlex
import shutil
import ssl
import subprocess
from typing import NamedTuple

import pytest


class Certificate(NamedTuple):
    path: str
    server: ssl.SSLContext


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For localhost and 127.0.0.1, and its own authority."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("tls")
    key, path = folder / "key.pem", folder / "certificate.pem"
    flags = shlex.split("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext")
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    subprocess.run(["openssl", *flags, names, "-keyout", key, "-out", path], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path, key)
    return Certificate(str(path), context)
