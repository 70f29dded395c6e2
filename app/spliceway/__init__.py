"""Spliceway: an OpenAI-compatible proxy that falls back between models, even in mid-answer."""
