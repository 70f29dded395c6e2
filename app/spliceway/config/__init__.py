"""From a file and the environment to targets and chains.

base      the names of the wire formats
schema    what a file may hold
quirks    the named ways in which a vendor departs from its API
presets   vendors, as data
source    where a config comes from: a file with its .env, a flag, or a dict
document  YAML with line numbers and ${variables}
loading   validation, with errors that name the line, the key and the fix
checks    what can be wrong with one provider
providers a provider with its preset applied and its keys found
endpoints its URLs, which a cloud's preset makes from a region
names     `provider/model`, and patterns
catalog   the chain for a model name
target    a target and a chain, as the rest of the proxy sees them
settings  flags and SPLICEWAY_* variables
"""
