import os
import runpy
import tempfile
from functools import cache
from pathlib import Path

# Before dedal is imported: no test may read a developer's data, or leave anything in their cache.
os.environ.pop("DEDAL_DATA", None)
if "PYTEST_XDIST_WORKER" not in os.environ:  # workers inherit it, and so share compiled code
    _cache = tempfile.TemporaryDirectory(prefix="dedal-tests-")
    os.environ["DEDAL_CACHE"] = _cache.name
# Most of the tests' time would go to optimizing programs that then run for a moment.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_opt_preset=FAST_COMPILE")
# Several processes share the cores, so idle threads must not spin.
os.environ |= {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}

import pytest

from dedal.runtime.caches import keep_compiled_code

keep_compiled_code()
_startup = Path(__file__).with_name("startup")
os.environ["PYTHONPATH"] = os.pathsep.join([str(_startup), *filter(None, [os.environ.get("PYTHONPATH")])])
runpy.run_path(str(_startup / "sitecustomize.py"))


def pytest_collection_modifyitems(items):
    # The longest goes first, or one worker would be left with it at the end.
    items.sort(key=lambda item: item.name != "test_the_smoke_workbook")


@pytest.fixture(scope="session")
def base():
    from dedal import Aligner

    aligner = Aligner()
    aligner.scorer.states = cache(aligner.scorer.states)  # many tests use the same proteins
    return aligner


@pytest.fixture(scope="session")
def proteins():
    """Whole proteins that hold domains of the test clans, one for each clan: none was trained on."""
    from dedal.data import pfam, splits

    parents, found = pfam.proteins("sample"), {}
    for family in pfam.families("sample"):
        fitting = [parents[m.split("/")[0]] for m in family.rows if 150 < len(parents[m.split("/")[0]]) < 450]
        if fitting and splits.split_of(family.clan) == "test":
            found.setdefault(family.clan, fitting[0])
    return list(found.values())


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The sample, as 02_data_prep prepares it."""
    from dedal.experiments.paper import preparation, profiles

    return preparation.prepare(profiles.named("smoke").data, tmp_path_factory.mktemp("prepared"))
