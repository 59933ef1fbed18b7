import threading

import pytest
from threadpoolctl import threadpool_limits

import cytokey as ck
from cytokey.engine.threads import parallel_map, use_threads
from tests.scale.checks import PIPELINE, assert_identical, thread_counts


def test_no_more_threads_work_than_were_allowed():
    with use_threads(1):
        assert set(parallel_map(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}
    together = threading.Barrier(3)
    with use_threads(3):
        assert len(set(parallel_map(lambda _: together.wait(30) * 0 + threading.get_ident(), range(30)))) == 3


def test_libraries_are_held_and_then_put_back():
    with threadpool_limits(2):
        with use_threads(2):
            assert list(parallel_map(thread_counts, range(4))) == [{1}] * 4
        assert thread_counts() == {2}


def test_results_do_not_depend_on_threads(fitted, tissue):
    for threads in (1, 3):
        assert_identical(ck.run(tissue, PIPELINE, threads=threads).adata, fitted.adata)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_wrong_number_of_threads_is_refused(tissue, threads):
    with pytest.raises(ck.CytokeyError, match="no number of threads"):
        ck.run(tissue, PIPELINE, threads=threads)
