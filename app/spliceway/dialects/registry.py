"""Every wire format, by name and by the path at which we serve it. The names are listed in `config/base.py`."""

from importlib import import_module
from typing import get_args

from spliceway.config.base import Api
from spliceway.dialects.dialect import ClientDialect, Dialect
from spliceway.dialects.passthrough import Passthrough

DIALECTS: dict[str, Dialect] = {name: import_module(f"{__package__}.{name}").DIALECT for name in get_args(Api)}

_SERVED = [dialect for dialect in DIALECTS.values() if isinstance(dialect, ClientDialect)]
ENDPOINTS: dict[str, ClientDialect] = {dialect.path: dialect for dialect in _SERVED}
"""By path, below /v1."""
for _host in _SERVED:
    for _path in _host.side_paths:
        ENDPOINTS.setdefault(_path, Passthrough(_host, _path))
