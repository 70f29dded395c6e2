"""The side that faces clients.

run         the process: listening, signals, a graceful stop
connection  limits on what comes before a request's body
app         the routes
access      who may ask
gateway     one model request, from its body to its record
client      the reply: sends, keep-alives, and noticing that the client has left
headers     which headers pass, in each direction
pages       /metrics and /status
reload      a changed config file
cluster     health shared through Redis
"""
