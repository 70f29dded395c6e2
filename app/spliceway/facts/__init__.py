"""Hosted models' context windows and prices, from the `genai-prices` package.

book     what the proxy has looked up so far
lookup   the lookup itself, which runs in a process of its own
"""
