"""Threads that share out jobs."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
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

        def next_job() -> tuple[int, Job] | None:
            with suppress(IndexError):
                return waiting.popleft()
            return None

        def drain() -> None:
            while job := next_job():
                results[job[0]] = work(job[1])

        idle_first = sorted(range(len(self._threads)), key=lambda index: not self._latest[index].done())
        try:
            for future in [self._submit(index, drain) for index in idle_first[: len(results)]]:
                future.result()
        finally:
            waiting.clear()  # after an error or Ctrl-C, no further job starts
        return results

    def on_each(self, work: Callable[[], Any]) -> None:
        for future in [self._submit(index, work) for index in range(len(self._threads))]:
            future.result()

    def _submit(self, index: int, work: Callable[[], None]) -> Future[None]:
        self._latest[index] = future = self._threads[index].submit(work)
        return future
