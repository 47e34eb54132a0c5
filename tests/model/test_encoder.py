import json
import shutil
from pathlib import Path

import haiku as hk
import jax
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

from dedal import DedalError
from dedal.dp.cpu import compiling
from dedal.model import checkpoint, compiled, embedding, esm, precision, sixteen_bit
from dedal.model.config import ESM2_8M, ESM2_35M, EncoderConfig
from dedal.model.encoder import Pass, encode
from dedal.model.vocabulary import VOCABULARIES
from dedal.runtime import devices

encoder = hk.transform(encode)
TINY = EncoderConfig(layers=2, heads=2, width=16, window=40)


def test_esm2_from_a_local_folder_matches_transformers(tmp_path):
    shutil.copy(hf_hub_download(ESM2_35M.pretrained, esm.FILE), tmp_path)
    params = esm.load(ESM2_35M, tmp_path)
    for case in json.loads(Path(__file__).with_name("esm_reference.json").read_text())["cases"]:
        length = len(case["sequence"])
        tokens = VOCABULARIES["esm"].encode([case["sequence"]], length + 9)
        for ours, theirs in zip(
            encoder.apply(params, None, ESM2_35M, tokens, (6, 12)), case["states"].values(), strict=True
        ):
            assert_allclose(
                ours[0, : length + 2 : case["step"], ::40], theirs, atol=1e-3 * np.abs(theirs).max()
            )


@pytest.mark.parametrize(("config", "taps"), [(ESM2_8M, (3, 6)), (ESM2_35M, (2,))])
def test_the_16_bit_kernels_match_the_encoder(config, taps, proteins):
    params, text = esm.load(config), "".join(proteins)
    kernels = sixteen_bit.Encoder(config, params, taps)
    # On each side of a vector, a block and a chunk; the long one first, to leave its traces in the workspace.
    for length in 158, 1, 14, 15, 30, 31, 126, 127:
        tokens = VOCABULARIES["esm"].encode([text[-length:]], 158)
        expected = compiled.residue_states.apply(params, None, config, taps, tokens)[0, :length]
        errors = kernels(text[-length:]) - expected
        assert np.sqrt((errors**2).mean(axis=-1)).max() < 0.05


@pytest.mark.skipif(not compiling.has_feature("avx2"), reason="this processor has only float32")
def test_float32_can_be_asked_for(monkeypatch):
    monkeypatch.delenv("DEDAL_PRECISION", raising=False)
    assert precision.arithmetic() in precision.OURS
    monkeypatch.setenv("DEDAL_PRECISION", "float32")
    assert precision.arithmetic() == "cpu"


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("DEDAL_PRECISION", "half")
    with pytest.raises(DedalError, match="DEDAL_PRECISION must be"):
        precision.arithmetic()


def test_the_default_is_the_papers_transformer():
    tokens = VOCABULARIES["dedal"].encode(["MKT"], 3)
    shapes = jax.eval_shape(lambda: encoder.init(jax.random.key(0), EncoderConfig(), tokens, (6,)))
    d = 768
    assert hk.data_structures.tree_size(shapes) == 27 * d + 6 * (12 * d * d + 13 * d) + 2 * d


def test_padding_is_ignored_position_is_not_and_dropout_is_for_training():
    def run(sequences, length, *training):
        tokens = VOCABULARIES["dedal"].encode(sequences, length)
        return encoder.apply(params, jax.random.key(1), TINY, tokens, (2,), *training)[0][0, :4]

    params = encoder.init(jax.random.key(0), TINY, VOCABULARIES["dedal"].encode(["MKTM"], 4), (2,))
    alone = run(["MKTM"], 4)
    assert_allclose(run(["MKTM", "WWWWWWW"], 300), alone, atol=1e-5)
    assert np.abs(alone[0] - alone[3]).max() > 0.1
    assert np.abs(run(["MKTM"], 4, Pass(dropout=True)) - alone).max() > 0.1


def test_rematerialization_changes_nothing_and_every_product_can_be_bfloat16():
    tokens, key = VOCABULARIES["dedal"].encode(["MKTWYCH", "LLP"], 8), jax.random.key(0)
    params = encoder.init(key, TINY, tokens, (2,))

    def gradient(**how):
        def total(params):
            return encoder.apply(params, key, TINY, tokens, (2,), Pass(dropout=True, **how))[0][..., 0].sum()

        return jax.jit(jax.grad(total))

    plain, rematerialized = (ravel_pytree(gradient(remat=remat)(params))[0] for remat in (False, True))
    assert_allclose(rematerialized, plain, atol=1e-4)
    # A CPU computes them in float32 regardless, so only the request can be checked.
    program = gradient(remat=True, bfloat16=True).lower(params).as_text()
    assert program.count("dot_general") == program.count("lhs_precision_type = bf16") > 0


def test_rematerialization_holds_one_layer_at_a_time():
    config, key = EncoderConfig(layers=6, heads=2, width=8), jax.random.key(0)
    tokens = VOCABULARIES["dedal"].encode(["MKTWYCH"] * 2, 255)
    params = jax.eval_shape(lambda: encoder.init(key, config, tokens, (6,)))

    def scratch(remat):
        def total(params):
            return encoder.apply(params, key, config, tokens, (6,), Pass(True, remat))[0][..., 0].sum()

        return jax.jit(jax.grad(total)).lower(params).compile().memory_analysis().temp_size_in_bytes

    assert scratch(True) < scratch(False) / 2


@pytest.mark.parametrize("length", [1, 1022, 1023, 1789, 1790, 5000, 36_000])
def test_windows_cover_a_sequence_and_overlap(length):
    windows = list(embedding.windows(length, 1022, 255))
    assert (windows[0].start, windows[-1].stop) == (0, length)
    assert all(w.stop - w.start == min(length, 1022) for w in windows)
    assert all(a.stop - b.start >= 255 for a, b in zip(windows, windows[1:], strict=False))  # noqa: RUF007


def test_a_long_sequences_ends_come_from_its_end_windows():
    sequence = "".join(np.random.default_rng(0).choice(list("ACDEFGHIKL"), 100))
    params = compiled.residue_states.init(
        jax.random.key(0), TINY, (2,), VOCABULARIES["dedal"].encode(["M"], 1)
    )
    whole, head, tail = (
        embedding.Embedder(TINY, params, (2,))(s) for s in (sequence, sequence[:40], sequence[-40:])
    )
    assert len(whole) == 100
    assert_allclose([whole[:30], whole[-30:]], [head[:30], tail[-30:]], atol=1e-5)


def test_an_accelerators_batches_give_what_each_sequence_does_alone(proteins, monkeypatch):
    monkeypatch.setenv("DEDAL_PRECISION", "float32")
    embed = embedding.Embedder.of(checkpoint.load(checkpoint.find("small")))
    some = [proteins[0][:100], "MK", proteins[1][:110]]
    alone = list(map(embed, some))
    monkeypatch.setattr(devices, "on_accelerator", lambda: True)
    monkeypatch.setattr(compiled, "TOKENS_AT_ONCE", 256)
    for together, expected in zip(embed.many(some), alone, strict=True):
        np.testing.assert_allclose(together, expected, atol=1e-3)
