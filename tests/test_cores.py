import itertools
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from millwatch import MillwatchError
from millwatch.cores import n_threads, parallel_map, serial_blas, use_cores


class Gauge:
    """Counts the threads that are inside a piece of work at once."""

    def __init__(self):
        self.now = self.most = 0
        self.lock = threading.Lock()

    def work(self, item):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.002)
        with self.lock:
            self.now -= 1
        return item


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_nested_work_keeps_its_order_and_never_exceeds_the_cores(jobs):
    gauge = Gauge()
    with use_cores(jobs):
        rows = parallel_map(lambda n: parallel_map(gauge.work, range(n)), [1, 30, 0, 4, 9, 2])
    assert rows == [list(range(n)) for n in (1, 30, 0, 4, 9, 2)]
    assert gauge.most <= jobs


def test_a_lone_long_item_gets_the_cores_that_the_others_leave():
    together = threading.Barrier(3)

    def meet(_):
        try:
            together.wait(0.2)
        except threading.BrokenBarrierError:
            together.reset()
            return False
        return True

    def item(is_long):
        return is_long and any(any(parallel_map(meet, range(3))) for _ in range(20))

    with use_cores(3):
        assert parallel_map(item, [False, True, False]) == [False, True, False]


def test_a_generator_is_read_only_as_fast_as_it_is_used():
    made = itertools.count(1)
    done = []

    def items():
        for item in range(40):
            assert next(made) - len(done) <= 3
            yield item

    with use_cores(3):
        parallel_map(lambda item: (time.sleep(0.001), done.append(item)), items())
    assert sorted(done) == list(range(40))


def test_the_earliest_failure_is_raised_and_the_rest_is_not_started():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.05 if item == 2 else 0.001)
        if item >= 2:
            raise KeyError(item)

    with use_cores(3), pytest.raises(KeyError, match="2"):
        parallel_map(work, range(1000))
    assert len(started) < 10


def test_the_choice_of_cores_reaches_the_threads_and_ends_with_its_block():
    before = n_threads()
    with use_cores(7), use_cores(None):
        assert set(parallel_map(lambda _: n_threads(), range(20))) == {7}
    assert n_threads() == before


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2", 10**6])
def test_a_wrong_number_of_jobs_is_refused(jobs):
    with pytest.raises(MillwatchError, match="whole number"), use_cores(jobs):
        pass


def test_blas_gets_its_threads_back_when_overlapping_blocks_end_out_of_order():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with serial_blas():
        pass
    with threadpool_limits(2, "blas"):
        first, second = serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == {2}
