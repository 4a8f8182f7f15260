"""Threads that do jobs side by side."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    """Unlike a pool, this gives a lone job to the same thread each time, whose caches are warm for a live frame."""

    def __init__(self, count: int) -> None:
        self._threads = [ThreadPoolExecutor(1, "cineseg") for _ in range(count)]
        self._latest = [thread.submit(lambda: None) for thread in self._threads]

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        waiting = deque(enumerate(jobs))
        results: list[Any] = [None] * len(waiting)

        def do_waiting_jobs() -> None:
            while True:
                try:
                    position, job = waiting.popleft()
                except IndexError:
                    return
                results[position] = work(job)

        idle_first = sorted(range(len(self._threads)), key=lambda index: not self._latest[index].done())
        try:
            futures = [self._submit(index, do_waiting_jobs) for index in idle_first[: len(results)]]
            for future in futures:
                future.result()
        finally:
            waiting.clear()  # after an error or Ctrl-C, no further job starts
        return results

    def on_each(self, work: Callable[[], Any]) -> None:
        futures = [self._submit(index, work) for index in range(len(self._threads))]
        for future in futures:
            future.result()

    def _submit(self, index: int, work: Callable[[], None]) -> Future[None]:
        self._latest[index] = self._threads[index].submit(work)
        return self._latest[index]
