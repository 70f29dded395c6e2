"""The rules, with no I/O, clock or randomness.

failure     what went wrong, read from a status and an error body
policy      what a failure leads to
health      breakers, retry budgets and key pools
frames      the neutral view of an answer's events
transcript  what the client has received, and whether it can be continued
resume      how to ask a model for the rest of an answer
seam        where the new text joins the old
document    whether a continued JSON document is whole
sse, wire   event framing and JSON
"""
