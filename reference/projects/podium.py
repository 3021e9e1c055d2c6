"""What podium.h is to C."""

import os


def start() -> None:
    """In a problem with start = "mark", the first call starts the judge's clock."""
    if mark := os.environ.pop("PODIUM_MARK", None):
        os.close(os.open(mark, os.O_RDONLY))
