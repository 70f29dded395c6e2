"""A scripted upstream, for tests/ and bench/. It is not in the wheel, and shares no code with the proxy that it checks.

answer     what a scripted model means to say, in no API's terms, and the canaries
formats    that answer, and an error, as each API puts them on the wire
native     the same for the two formats that only upstreams speak; `native_rules` has what they refuse
upstream   a server on a raw loopback socket, which hands each `Call` to a script
ports      a port for a program to listen on, which no other test can take meanwhile
scripts    ready scripts: a healthy model, a status, an answer that is cut
grammar    what a valid stream of each API looks like
reading    what a reply's bytes say
"""
