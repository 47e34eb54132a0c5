import sys

import numpy as np
import pytest

from dedal import DedalError
from dedal.metric import ProtVec, Seq2Vec, embeddings


def test_three_frames_of_words():
    assert embeddings.frames("MKTWYCH") == [["MKT", "WYC"], ["KTW", "YCH"], ["TWY"]]


@pytest.mark.parametrize("embedding", [ProtVec(20, epochs=20), Seq2Vec(20), Seq2Vec(20, 5, 40)])
def test_a_fragment_lies_nearest_its_protein(embedding, proteins):
    pytest.importorskip("gensim", reason="`python3 start.py test` installs it")
    vectors = embedding.fit(proteins[:8]).transform(
        [*proteins[:8], *(p[10:].lower() for p in proteins[:8]), "M"]
    )
    distances = np.linalg.norm(vectors[:8, None] - vectors[8:16], axis=2)
    assert distances.argmin(axis=0).tolist() == list(range(8)) and np.isfinite(vectors).all()


def test_the_order_of_the_file_changes_nothing(proteins):
    pytest.importorskip("gensim", reason="`python3 start.py test` installs it")
    some = proteins[:8]
    forward, backward = (Seq2Vec(20).fit(each).vectors_ for each in (some, some[::-1]))
    np.testing.assert_array_equal(forward, backward[::-1])
    np.testing.assert_allclose(np.linalg.norm(forward, axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(*(ProtVec(20).fit(each).transform(some) for each in (some, some[::-1])))


@pytest.mark.parametrize("embedding", [ProtVec(), Seq2Vec()])
def test_without_gensim_they_say_how_to_get_it(embedding, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(DedalError, match=r"need gensim.*start\.py gensim"):
        embedding.fit(["MKTWYCH"])
