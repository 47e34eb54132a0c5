import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dedal.runtime.threads import in_order, keep_to_share


def test_results_keep_their_order_and_large_items_run_alone():
    running, company = set(), {}

    def work(k):
        running.add(k)
        time.sleep(0.002 * (k % 3))
        company[k] = len(running)
        running.remove(k)
        return k

    assert list(in_order(work, range(30), lambda k: 2 * (k % 5 == 0), threads=4)) == list(range(30))
    assert {company[k] for k in range(0, 30, 5)} == {1}


def test_an_error_stops_the_work_and_its_threads():
    before, started = threading.active_count(), []
    with pytest.raises(ZeroDivisionError):
        list(in_order(lambda k: started.append(k) or 1 / (k - 3), range(1000), threads=2))
    assert len(started) < 20 and threading.active_count() == before


def test_numpy_has_one_thread_during_the_work_and_its_own_after():
    def threads(_=None):
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2):
        before = threads()
        assert all(found <= {1} for found in in_order(threads, range(3)))
        assert threads() == before


@pytest.mark.skipif(sys.platform != "linux" or os.process_cpu_count() < 2, reason="needs Linux and two cores")
def test_programs_started_from_two_shares_divide_the_cores():
    def cores(turn):
        keep_to_share(turn, 2)
        asked = [sys.executable, "-c", "import os; print(*os.sched_getaffinity(0))"]
        return list(map(int, subprocess.check_output(asked).split()))

    every, found = os.sched_getaffinity(0), []
    for turn in range(2):
        with ThreadPoolExecutor(1) as pool:
            found += pool.submit(cores, turn).result()
    assert sorted(found) == sorted(every) and os.sched_getaffinity(0) == every
