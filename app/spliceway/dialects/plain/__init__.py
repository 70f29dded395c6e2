"""Calls that name a model but carry no conversation: embeddings, completions, moderations, images and audio.

They are relayed as they are, and can fall back only until output begins.
"""
