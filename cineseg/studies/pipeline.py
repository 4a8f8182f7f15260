"""Reading, segmenting and writing, each busy with another study."""

import gc
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import Protocol

from cineseg.studies.job import Job, Options, Outcome
from data_prep.cine import Cine, Segmentation
from data_prep.readers import Study

QUICK_REFUSAL_S = 0.05


class Segments(Protocol):
    """What a run needs of `cineseg.Segmenter`."""

    @property
    def made_by(self) -> dict[str, str]: ...

    def segment(self, cine: Cine) -> Segmentation: ...


def run_studies(
    studies: Iterable[Study], options: Options, load: Callable[[], Segments]
) -> Generator[Outcome, None, None]:
    """An outcome for each study, in order, unless the disk fills up. At most four studies are in memory at a time.

    The segmenter is loaded while the first study is read, and not at all if every study is refused at once.
    """
    segmenter: Segments | None = None
    writing: deque[Future[Outcome]] = deque()
    with ExitStack() as stack, ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:

        def start(study: Study) -> tuple[Job, Future[None]]:
            job = Job(study, options)
            return job, reader.submit(lambda: job.read_ahead(segmenter.made_by if segmenter else None))

        for current, _ in pairwise(chain(map(start, studies), [None])):  # the next study is started before this one
            assert current is not None
            job, reading = current
            if not segmenter and not (wait([reading], QUICK_REFUSAL_S).done and reading.exception()):
                segmenter = load()
                gc.freeze()  # so that collecting does not go through all of torch each time
                stack.callback(gc.unfreeze)
            elif segmenter:
                gc.collect()  # templates and tracebacks keep whole cines alive in cycles
            try:
                reading.result()
                assert segmenter is not None
                result = segmenter.segment(job.cine) if job.needs_segmenting(segmenter.made_by) else None
                writing.append(writer.submit(_finish, job, result))
            except Exception as error:
                writing.append(writer.submit(job.fail, error))
            while len(writing) > 1 or (writing and writing[0].done()):
                yield (outcome := writing.popleft().result())
                if outcome.disk_full:
                    return
        yield from (future.result() for future in writing)


def _finish(job: Job, segmentation: Segmentation | None) -> Outcome:
    try:
        return job.finish(segmentation)
    except Exception as error:
        return job.fail(error)
