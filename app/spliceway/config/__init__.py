"""From a file and the environment to targets and chains.

base      the names of the wire formats
schema    what a file may hold
quirks    the named ways in which a vendor departs from its API
presets   vendors, as data
document  YAML with line numbers and ${variables}
loading   validation, with errors that name the line, the key and the fix
providers a provider with its preset applied and its keys found
catalog   the chain for a model name
target    a target and a chain, as the rest of the proxy sees them
settings  flags and SPLICEWAY_* variables
"""
