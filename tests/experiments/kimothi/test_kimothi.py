from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dedal import DedalError
from dedal.experiments.kimothi import experiments, labelled


def test_votes_and_precisions_by_hand():
    assert experiments.accuracy(np.array([[1, 2, 2], [1, 2, 3], [3, 1, 1]]), np.array([2, 1, 3]), 3) == 2 / 3
    # Four to find: the first at rank 1, the second at 3, the third at 4, and the last never.
    (found,) = experiments.precisions(np.array([[1, 0, 1, 1, 0]], bool), np.array([4]))
    assert found == pytest.approx([1, 1, 1, 2 / 3, 2 / 3, 2 / 3, 3 / 4, 3 / 4, 0, 0, 0])


def test_a_split_by_cluster_keeps_twins_together(proteins):
    sequences = [protein[cut:] for protein in proteins[:10] for cut in (0, 20)]
    table = pd.DataFrame({"family": np.arange(20) // 10, "sequence": sequences})
    groups = labelled.clusters(table)
    assert groups.tolist() == [k // 2 * 2 for k in range(20)]
    training = labelled.split(table.family.to_numpy(), groups, 0)
    assert (training[::2] == training[1::2]).all() and training[:10].sum() == training[10:].sum() == 4


def test_a_users_families_classify_new_members(tmp_path):
    table = labelled.sample(3)
    new, known = table[::8], table.drop(table.index[::8])
    (tmp_path / "mine.fa").write_text(
        "".join(f">{r.id} {r.family} more\n{r.sequence}\n" for r in known.itertuples())
    )
    strangers = labelled.sample(40).sequence.iloc[[-1, -200]].tolist()
    answers = experiments.classify(labelled.read(tmp_path / "mine.fa"), [*new.sequence, *strangers], "small")
    assert answers.family.tolist() == [*new.family, "none", "none"]
    with pytest.raises(DedalError, match="would both be the family 'heat'"):
        labelled.read(Path("tests/cases/labels_with_spaces.fasta"))
    (tmp_path / "bare.fa").write_text(">a f\nMKT\n>b\nMKT\n")
    with pytest.raises(DedalError, match=r"bare\.fa, record 2 \('b'\): it has no label"):
        labelled.read(tmp_path / "bare.fa")


def test_embeddings_are_chosen_by_the_start_of_their_names(proteins):
    pytest.importorskip("gensim", reason="`python3 start.py test` installs it")
    found = experiments.embeddings(proteins[:3], "small", 1, 0, only=["Seq2Vec 100"])
    assert list(found) == ["Seq2Vec 100, fitted on all", "Seq2Vec 100, fitted on training"]
    assert all(each(np.array([True, True, False])).shape == (3, 100) for each in found.values())
    with pytest.raises(DedalError, match="no embedding starts with 'Word'"):
        experiments.embeddings(proteins[:3], "small", 1, 0, only=["Word"])
