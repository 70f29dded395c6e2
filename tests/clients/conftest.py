from tests.upstream.conftest import certificate  # noqa: F401
