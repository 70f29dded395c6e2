"""Fault scores: what a client gets from each gateway when upstreams misbehave.

upstreams   scripted chat servers that fail exactly
cases       a chain of them, and what should come of it
judge       one case through the official OpenAI SDK, and its verdict
"""
