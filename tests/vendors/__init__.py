"""Scripted vendors that refuse what the real ones refuse.

sdk_types   a request checked against the official SDKs' parameter types
rules       each vendor's refusals, written apart from the presets that must avoid them
server      those rules behind a socket, with a model that signs its reasoning
fitting     `fit` called directly, with targets made from the presets
"""
