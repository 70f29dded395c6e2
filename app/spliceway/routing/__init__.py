"""Which target to call next, and why. Nothing here has I/O, a clock or randomness.

failure, classify   what went wrong, and how that is read from an upstream's error
wordings            the codes and words by which errors are known
token_limits        the limit that an error says would be taken
resets              when a subscription's allowance comes back
policy              what a failure leads to
balance             the order of a pool's members for one conversation
cursor              one request's place in its chain
verdict             what the client is told when every target has failed
health              what is remembered of each target: `breaker`, `pace`, `retry_budget`, `key_pool` and `lessons`
"""
