import os
import subprocess
import sys
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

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


def test_faiss_searches_on_one_thread(tissue, monkeypatch):
    import faiss

    limits, search = [], faiss.IndexFlatL2.search

    def watched(*arguments):
        blas = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
        limits.extend([faiss.omp_get_max_threads(), *blas])
        return search(*arguments)

    monkeypatch.setattr(faiss.IndexFlatL2, "search", watched)
    ck.run(tissue, PIPELINE, threads=2)
    assert set(limits) == {1}


def test_results_do_not_depend_on_threads(fitted, tissue):
    for threads in (1, 3):
        assert_identical(ck.run(tissue, PIPELINE, threads=threads).adata, fitted.adata)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_wrong_number_of_threads_is_refused(tissue, threads):
    with pytest.raises(ck.CytokeyError, match="no number of threads"):
        ck.run(tissue, PIPELINE, threads=threads)


def test_a_run_that_imports_faiss_leaves_it_its_threads():
    script = (
        "from cytokey.engine.threads import use_threads\n"
        "with use_threads(1):\n"
        "    import faiss\n"
        "    faiss.omp_set_num_threads(1)\n"
        "print(faiss.omp_get_max_threads())"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "3"
