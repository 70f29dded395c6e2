"""The rules, with no I/O, clock or randomness.

failure, classify    what went wrong, and how that is read from an upstream's error
policy, verdict      what a failure leads to, and what the client is told when all have failed
health, route        breakers, retry budgets and key pools, and one request's way through its chain
frames, gate         the neutral view of an answer's events, and when each may be sent
transcript           what the client has received, and whether it can be continued
resume, splice       how to ask for the rest of an answer, and which of its frames are new
seam                 where the new text joins the old. `cut` describes the old text's end, `align` finds
                     it in the new, and `cues` and `restart` say when the new text is no continuation
document             whether a continued JSON document is whole
ledger, record       what is remembered of Responses ids, and what is reported of a request
sse, wire            event framing and JSON
"""
