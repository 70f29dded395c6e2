"""Benchmarks, run as `python -m bench.NAME`. README.md lists them.

gateways    starts Spliceway or a peer, and reads its CPU time and memory
upstream    a model server fast enough not to be what is measured
workloads   requests in each API, with the answer that each must get
load        sends them, checks every answer, and times it
report      options, interleaved rounds, Markdown tables and JSON
"""
