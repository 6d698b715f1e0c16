"""Sharing a job's tasks between its cards."""

import threading
from collections import deque
from collections.abc import Sequence


class Backlog:
    """The numbers of the tasks that are left, in a queue for each lane (a card in use).

    A lane takes neighbouring tasks, since they share a problem's inputs.
    """

    def __init__(self, tasks: int, lanes: int) -> None:
        self._queues = [deque(range(tasks)), *(deque[int]() for _ in range(lanes - 1))]
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        with self._lock:
            return any(self._queues)

    def take(self, lane: int) -> int | None:
        """Return a lane's next task. One that has run out takes half of the longest queue."""
        with self._lock:
            own, longest = self._queues[lane], max(self._queues, key=len)
            if not own:
                own.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
            return own.popleft() if own else None

    def give_back(self, lane: int, tasks: Sequence[int]) -> None:
        with self._lock:
            self._queues[lane].extendleft(reversed(tasks))

    def clear(self) -> None:
        with self._lock:
            for queue in self._queues:
                queue.clear()
