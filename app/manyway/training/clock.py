"""A search's time limit and its progress, neither of which it can plan exactly."""

import math
import time

from manyway.training.executor import Progress


class OutOfTime(Exception):
    pass


class Clock:
    def __init__(self, time_limit: float | None, progress: Progress) -> None:
        self._began = time.monotonic()
        self._deadline = self._began + (time_limit or math.inf)
        self._progress, self._done, self._shown = progress, 0.0, 0.0
        self.is_limited, self.cut_short = time_limit is not None, False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def allows(self, seconds: float) -> bool:
        """Whether that much time is left; if not, the search counts as cut short."""
        enough = time.monotonic() + seconds < self._deadline
        self.cut_short |= not enough
        return enough

    def stage(self, share: float, reserve: float | None = None) -> Progress:
        """Progress over `share` of what remains. It raises OutOfTime once only `reserve` seconds are left."""
        start, span = self._done, share * (1 - self._done)
        self._done += span

        def report(done: float) -> None:
            # Machines on several threads report out of order.
            self._shown = max(self._shown, min(start + span * done, 1.0))
            self._progress(self._shown)
            if reserve is not None and done < 1 and not self.allows(reserve):
                raise OutOfTime

        return report
