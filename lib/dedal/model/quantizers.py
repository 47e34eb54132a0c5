"""FAISS's quantizers, fitted to a model's factors and vectors, and kept in its checkpoint as plain arrays."""

from typing import NamedTuple

import faiss
import numpy as np
from jaxtyping import Float, Int

LEAST_KEPT = 0.25  # of an axis; making up for a greater loss would add more noise than it is worth
SPREADS = 2.6  # standard deviations on each side of the mean that a vector's 16 levels cover


class ProductQuantizer(NamedTuple):
    """A residue's factors, less its letter's mean, in parts that are each rounded to a centroid."""

    means: Float[np.ndarray, "26 rank"]
    into: Float[np.ndarray, "rank parts*size"]
    centroids: Float[np.ndarray, "parts levels size"]
    out: Float[np.ndarray, "parts*size rank"]

    @classmethod
    def fit(
        cls, factors: np.ndarray, letters: np.ndarray, weights: np.ndarray, parts: int, size: int, bits: int
    ) -> ProductQuantizer:
        """`weights` are those of the factors in their bilinear form."""
        one_hot = np.eye(26, dtype=np.float32)[letters]
        means = one_hot.T @ factors / np.maximum(one_hot.sum(axis=0), 1)[:, None]
        rest, size = factors - means[letters], min(size, factors.shape[1] // parts)
        scales = np.sqrt(abs(weights))
        axes = np.linalg.svd(np.linalg.qr(rest * scales, mode="r"))[2]
        # The principal axes are dealt out there and back, so that each part has as much to describe.
        dealt = np.arange(parts * size).reshape(size, parts)
        dealt[1::2] = dealt[1::2, ::-1]
        into, quantizer = (
            (scales * axes[dealt.T.ravel()]).T,
            faiss.ProductQuantizer(parts * size, parts, bits),
        )
        quantizer.cp.min_points_per_centroid = 1  # or it warns
        quantizer.train(rest @ into)
        rounded = quantizer.decode(quantizer.compute_codes(rest @ into))
        # A centroid is nearer to the mean than what it stands for, which would lower every relative's score.
        kept = rounded.var(axis=0) / ((rest @ into).var(axis=0) + 1e-12)
        out = np.linalg.lstsq(rounded, rest)[0] / np.maximum(kept, LEAST_KEPT)[:, None]
        centroids = faiss.vector_to_array(quantizer.centroids).reshape(parts, 2**bits, size)
        return cls(means, into, centroids, out.astype(np.float32))

    def engine(self) -> faiss.ProductQuantizer:
        parts, levels, size = self.centroids.shape
        quantizer = faiss.ProductQuantizer(parts * size, parts, levels.bit_length() - 1)
        faiss.copy_array_to_vector(self.centroids.ravel(), quantizer.centroids)
        return quantizer

    def projected(self, factors: np.ndarray, letters: Int[np.ndarray, " n"]) -> np.ndarray:
        return (factors - self.means[letters]) @ self.into

    def restored(self, projected: np.ndarray, letters: Int[np.ndarray, " n"]) -> np.ndarray:
        return projected @ self.out + self.means[letters]


def vector_ranges(vectors: np.ndarray) -> Float[np.ndarray, "2 dimensions"]:
    """Each dimension's lowest value and its width, as FAISS's scalar quantizer holds them."""
    spread = SPREADS * vectors.std(axis=0)
    return np.array([vectors.mean(axis=0) - spread, 2 * spread], np.float32)
