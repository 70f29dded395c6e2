"""A seeded soak: `python -m bench.soak`. docs/chaos.md has the method.

chains    the chains under test, and the config file that holds them
answers   what the models mean to say
plan      one request with its faults, drawn from the seed, and whether the policy owes it an answer
models    the upstreams, which act the plan out
client    sends a request, and reads it quickly, slowly or not to the end
reading   what a reply says, in no API's terms
judge     whether that is right. It, `reading` and `plan` import nothing of the proxy
subject   the proxy in its own process, and a census of what it holds
run       the whole soak, and its report
"""
