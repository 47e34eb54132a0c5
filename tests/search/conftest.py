import pytest

from dedal import Aligner, Index
from dedal.evaluation.search import Benchmark


@pytest.fixture(scope="session")
def small():
    return Aligner("small").scorer


@pytest.fixture(scope="session")
def benchmark():
    return Benchmark.sample(families=30, members=4)


@pytest.fixture(scope="session")
def index(benchmark, small, tmp_path_factory):
    return Index.build(benchmark.targets, tmp_path_factory.mktemp("index"), model=small)
