"""Where a config comes from. A reload asks the same ConfigSource again."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dotenv import dotenv_values

from spliceway.config.catalog import Catalog
from spliceway.config.document import Document
from spliceway.config.loading import Options, catalog_of
from spliceway.config.names import split
from spliceway.config.settings import Settings
from spliceway.errors import ConfigError


def default_path() -> Path:
    """Never in the working folder: a cloned repository could redirect keys, or run commands."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path("/", Path.home(), ".config")) / "spliceway" / "spliceway.yaml"


@dataclass(frozen=True)
class ConfigSource:
    config: Path | Mapping[str, Any]
    """A file, or what one would hold."""
    name: str = "the config"
    """What to call one that is no file."""
    options: Options = Options()  # noqa: RUF009

    @classmethod
    def of(cls, settings: Settings, options: Options = Options()) -> Self:  # noqa: B008
        if settings.chain:
            return cls(_chain_config(settings.chain), "--chain", options)
        if settings.config or default_path().exists():
            return cls(settings.config or default_path(), options=options)
        if options.for_agent:
            return cls({}, "--fallback", options)
        raise ConfigError(
            f"Nothing to serve. Pass --config FILE or --chain provider/model,provider/model, or write {default_path()}."
        )

    def load(self) -> Catalog:
        if not isinstance(self.config, Path):
            return catalog_of(
                Document(self.name, json.dumps(self.config, default=str, ensure_ascii=False).encode()), self.options
            )
        path, dotenv = self.config, self.config.parent / ".env"
        try:
            data = path.read_bytes()
            written = dotenv_values(dotenv, encoding="utf-8-sig", interpolate=False)
        except OSError as error:
            raise ConfigError(f"{error.filename}: cannot be read: {error.strerror}") from None
        except ValueError:
            raise ConfigError(f"{dotenv}: the file is not UTF-8 text. Save it as UTF-8", [dotenv]) from None
        variables = {name: value for each in (written, os.environ) for name, value in each.items() if value}
        document = Document(str(path), data, path.parent, variables)
        document.secret_files.append(dotenv)
        return catalog_of(document, self.options)


def load(path: Path) -> Catalog:
    return ConfigSource(path).load()


def _chain_config(chain: str) -> dict[str, Any]:
    first, *rest = (name.strip() for name in chain.split(","))
    if not (parts := split(first)):
        raise ConfigError(f"--chain: {first!r} is not of the form provider/model")
    return {"provider": {parts[0]: {"models": {parts[1]: {"fallback": rest}}}}, "alias": {"default": first}}
