"""From a file and the environment to targets and chains.

schema    what a file may hold
quirks    the named ways in which a vendor departs from its API
presets   vendors, as data
document  YAML with line numbers and ${variables}
loading   validation, with errors that name the line, the key and the fix
catalog   targets, and the chain for a model name
settings  flags and SPLICEWAY_* variables
"""
