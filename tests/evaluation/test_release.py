import numpy as np
import pandas as pd
import pytest

from dedal.bio.families import Family
from dedal.data.scop import Domain
from dedal.evaluation import release, sensitivity


def test_sensitivity_stops_at_the_first_other_fold():
    names = ["a.1.1.1", "a.1.1.1", "a.1.1.2", "a.1.1.3", "a.1.2.1", "b.1.1.1"]
    domains = [Domain("M", name[:3], name[:5], name) for name in names]
    first, last = sensitivity.kinship(domains[::5], domains)
    assert first.tolist() == [0, 0, 1, 1, 2, 3]
    assert sensitivity.up_to_first_error(first, np.array([0, 2, 4, 5, 1])).tolist() == [0.5, 0.5, 1]
    np.testing.assert_equal(sensitivity.up_to_first_error(last, np.array([5])), [1, np.nan, np.nan])


def test_the_release_checks_can_fail():
    columns = np.array([(0.95, 1), (0.95, 0)])
    rows = [
        ("set", method, identity, 100, f1, columns)
        for identity, both in {0.12: (0.6, 0.2), 1.0: (0.9, 1.0)}.items()
        for method, f1 in zip(("ours", "PFASUM60"), both, strict=True)
    ]
    scores = pd.DataFrame(rows, columns=["set", "method", "identity", "longest", "f1", "columns"])
    bins = release.by_bin(scores).set_index("bin")
    assert bins.passed.to_dict() == {"10–15%": True, "80–100%": False, "75–150": True}
    errors = release.calibration(release.confidence(scores))
    assert errors.error.tolist() == pytest.approx([0.45, 0.45]) and not errors.passed.any()


def test_close_pairs_fill_only_the_bins_of_identity():
    rows = {"a": "MKTWYCHHLP", "b": "MKTWYCHAAA", "c": "MKTAAAAGGG"}
    found = release.close([Family("mixed", "", rows), Family("same", "", dict.fromkeys("abcd", "MKTWYC"))])
    assert [r.target for r in found] == [rows["b"], *["MKTWYC"] * release.CLOSE_PER_FAMILY]
    scores = pd.DataFrame(
        [
            (name, method, identity, 100, 1.0, np.array([(0.9, right)]))
            for name, identity, right in [("hard", 0.12, 0), (release.CLOSE, 0.7, 1)]
            for method in ("ours", "PFASUM60")
        ],
        columns=["set", "method", "identity", "longest", "f1", "columns"],
    )
    assert release.by_bin(scores).set_index("bin").pairs.to_dict() == {"10–15%": 1, "60–80%": 1, "75–150": 1}
    assert release.calibration(release.confidence(scores)).error.tolist() == pytest.approx([0.9, 0.9])
