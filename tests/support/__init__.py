"""What the tests share. tests/conftest.py turns it into fixtures.

answer      what a scripted model means to say, in no API's terms, and the canaries
formats     that answer, and an error, as each API puts them on the wire
upstream    a server on a raw loopback socket, which hands each `Call` to a script
scripts     ready scripts: a healthy model, a status, an answer that is cut
proxy       the real proxy, in this process or in its own, and SDK clients for it
clients     one request through an official SDK, with the result in no API's terms
grammar     what a valid stream of each API looks like
"""
