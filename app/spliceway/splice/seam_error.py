"""How any check of the seam refuses a continuation."""


class SeamError(Exception):
    """The new text does not join. The reason is a fixed phrase, safe to log."""
