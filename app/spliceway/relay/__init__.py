"""One request's way from its chain to one whole answer. Nothing here knows of ASGI.

processor       the one loop: open an attempt, relay it, and go on from the transcript if it fails
client          what the processor needs of whoever is waiting for the answer
scheduler       finds the next attempt that has output: retries, fallbacks and hedges
race            runs a second attempt beside a slow one
silence         counts a hung target's silence against it, and probes such a target
planner         the request to send to each target
known_histories what the older turns of long conversations became, so that they are not translated again
windows         passes over a fallback whose context window is too small
dropped_input   finds out whether Ollama has dropped some of a request
rehearsal       breaks calls on purpose
refusals        asks again without what a target refused, and remembers that
journal         the record of every attempt
attempt         one call to one target
decoder         its reply's bytes, as frames
output_buffer   holds those frames until they are safe to send
held_output     keeps what is held small, and counts it
ending          whether a reply that has ended is an answer
demands         whether a fallback has heeded `tool_choice` and the answer's format
early_limit     whether `length` came before the client's own limit
deadlines       an attempt's time limits, which the one `ticker` checks
timeouts        what to do when one passes
cancellation    how a request's task is interrupted
pacer           makes heavy work take turns with the event loop
stages          lets requests that are ready together run each stage together
bugs            what a bug of ours leads to
services        what all requests share
"""
