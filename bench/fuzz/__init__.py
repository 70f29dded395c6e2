"""Seeded fuzzers: `python -m bench.fuzz`. docs/chaos.md says what each accepts.

mutate      damage to JSON and to bytes
events      the SSE parser, against a plain reading of the standard
transport   the HTTP transport, on a loopback socket
errors      the error classifier
seams       the seam
requests    the request translators, for every preset
imports     the importer of LiteLLM configs
answers     the answer readers and writers, through the running proxy
samples     well-formed requests, and the rarer parts of answers, to start from
run         trials, and how their time grows

A trial takes a `Random` and a `scale`, and raises if the result is not acceptable. With a scale above 1, one part
of its input is repeated that many times.
"""
