"""The command line.

main                                the arguments
serve, check, demo, probe, schema   one module for each command, whose `run` takes that command's flags
status, local                       `spliceway status`, and how it and `probe` ask a running proxy
demo_providers                      the scripted providers behind the demo
run/                                `spliceway run`
importer/                           `spliceway import`
drill/                              `check --live`
"""
