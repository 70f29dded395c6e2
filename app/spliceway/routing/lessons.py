"""What a target has shown of itself, beyond what its config says."""


class Lessons:
    def __init__(self) -> None:
        self.sends_finish = False
        """It has ended a stream with a finish reason, so a stream with none was cut."""

    def saw_finish(self) -> None:
        self.sends_finish = True
