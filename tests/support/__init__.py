"""What the tests share, besides the scripted upstream in app/testkit. tests/conftest.py turns it into fixtures.

proxy       the real proxy, in this process or in its own, and SDK clients for it
clients     one request through an official SDK, with the result in no API's terms
"""
