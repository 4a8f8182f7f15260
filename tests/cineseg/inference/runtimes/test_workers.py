import threading

import pytest

from cineseg.inference.runtimes.workers import Workers


def test_jobs_run_side_by_side_and_results_keep_their_order():
    meeting = threading.Barrier(3, timeout=30)
    assert Workers(3).map(lambda job: (meeting.wait(), -job)[1], range(9)) == [-job for job in range(9)]


def test_lone_jobs_stay_on_one_thread_but_each_thread_can_be_reached():
    workers, seen = Workers(3), set()
    workers.on_each(lambda: seen.add(threading.get_ident()))
    assert len(seen) == 3
    assert len({workers.map(lambda _: threading.get_ident(), [0])[0] for _ in range(20)}) == 1


def test_a_job_that_fails_raises_and_leaves_the_workers_usable():
    workers = Workers(2)
    with pytest.raises(ZeroDivisionError):
        workers.map(lambda job: 1 / job, range(50))
    assert workers.map(abs, [-1, -2, -3]) == [1, 2, 3]
    assert workers.map(abs, []) == []
