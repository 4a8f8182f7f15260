"""Reading, segmenting and writing, each busy with another study."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from cineseg.studies.catalogue import Catalogue
from cineseg.studies.job import Job, Options, Outcome, Segments
from data_prep.readers import Study

QUICK_REFUSAL_S = 0.05


def run_studies(
    studies: Sequence[Study], options: Options, load: Callable[[], Segments], subset: slice = slice(None)
) -> Generator[Outcome, None, None]:
    """An outcome for each study in `subset`, in order, unless the disk fills up. At most four are in memory at a time.

    The segmenter is loaded while the first study is read, and not at all if every study is refused at once.
    """
    catalogue = Catalogue(options.out, studies, options.ids)
    waiting = deque(studies[subset])
    reading: deque[tuple[Job, Future[None]]] = deque()
    writing: deque[Future[Outcome]] = deque()
    segmenter: Segments | None = None
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        while waiting or reading:
            while waiting and len(reading) < 2:  # this study and the next
                job = Job(waiting.popleft(), options, catalogue)
                reading.append((job, reader.submit(job.prepare, segmenter.made_by if segmenter else None)))
            job, prepared = reading.popleft()

            if segmenter is None:
                wait([prepared], QUICK_REFUSAL_S)
                segmenter = None if job.failure else load()
            prepared.result()
            if segmenter is not None:
                job.segment(segmenter)
            writing.append(writer.submit(job.finish))

            while len(writing) > 1 or (writing and writing[0].done()):
                outcome = writing.popleft().result()
                yield outcome
                if outcome.disk_full:
                    return
        yield from (future.result() for future in writing)
