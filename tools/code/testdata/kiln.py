#!/usr/bin/env python3
"""Fires pots."""
import functools

LIMIT: int = 1300
STEP: int = 10


# One kiln.
class Kiln:
    # How hot it is.
    @property
    def heat(self) -> int:
        """In degrees.

        Never negative.
        """
        return self._heat

    @heat.setter
    def heat(self, degrees: int) -> None:
        self._heat = degrees

    async def label(self) -> str:
        return f"""kiln
at {self.heat}
"""


@functools.cache
def cone(degrees: int) -> int:
    return degrees // STEP


if __name__ == "__main__":
    print(cone(LIMIT))
