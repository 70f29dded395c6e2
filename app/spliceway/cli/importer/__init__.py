"""`spliceway import`: a LiteLLM proxy config, as one of ours.

tree         the input, in which every key is either read or listed
values       text, numbers and variables, made safe for the output
vendors      LiteLLM's provider prefixes, from vendors.yaml
connection   a deployment's URL, key and region
policy       retries, timeouts and cooldowns
model_entry  a deployment's parameters, prices and window
deployments  `model_list`, and the order in which a name's deployments are tried
providers    which provider each deployment belongs to
wildcards    names with a `*`
fallbacks    the fallback lists, and the order in which they are followed
aliases      every other name, as an alias or a pool
convert      the whole file
output       the YAML and the listing; reasons.yaml says why a key was not read
"""

import sys
from pathlib import Path

from spliceway.cli.importer.convert import convert
from spliceway.errors import ConfigError


def run(file: str) -> None:
    try:
        data = Path(file).read_bytes()
    except OSError as error:
        raise ConfigError(f"{file}: cannot be read: {error.strerror}") from None
    config, listing = convert(file, data)
    # A config is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(config.encode())
    sys.stdout.flush()
    sys.stderr.writelines(f"{line}\n" for line in listing)
