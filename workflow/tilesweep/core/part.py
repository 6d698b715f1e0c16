"""One of several shares of a sweep's problems."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    number: int
    """From 1."""
    of: int

    @classmethod
    def parse(cls, text: str) -> "Part":
        """Parse `i/n`. Part 0 is the last, so that counting from 0, as Kubernetes does, works."""
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
        if not found or int(found[1]) > int(found[2]) or int(found[2]) == 0:
            raise ValueError("write i/n for part i of n, such as 2/4")
        return cls(int(found[1]) or int(found[2]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"
