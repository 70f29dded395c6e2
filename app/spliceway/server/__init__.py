"""The side that faces clients.

runtime         all that serves requests, and its background work
run             that on a port, with a graceful stop
embedded        the same inside another program
process         what a proxy with a process of its own sets up: signals, limits and the collector
uvicorn_server  uvicorn, and all that leans on its internals
app             the FastAPI app and its routes
access          who may ask
cors            web pages from listed origins
chains          a request's chain, if its caller may use that
logins          a caller's own key or login, for `auth: client`
gateway         one model request, from its body to its record
asgi_client     the reply: sends, keep-alives, and noticing that the client has left
headers         which headers pass, in each direction
pages           /metrics and /status
reload          a changed config file
cluster         health shared through Redis
"""
