from collections.abc import Sequence
from pathlib import Path


class ConfigError(Exception):
    """Something that the operator must fix. Its text says what and how, and never holds a key."""

    def __init__(self, message: str, secret_files: Sequence[Path] = ()) -> None:
        super().__init__(message)
        self.secret_files = secret_files
        """Those that the faulty config names. A change to one of them may mend it."""
