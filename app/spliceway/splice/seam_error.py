"""How any check of the seam refuses a continuation."""


class SeamError(Exception):
    """The new text does not join. The reason is a fixed phrase, safe to log."""

    def __init__(self, reason: str, *, refused: str | None = None) -> None:
        super().__init__(reason)
        self.refused = refused
        """What the model stumbled over, if it is worth asking again without that: see `Failure.refused`."""
