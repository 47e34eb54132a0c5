"""Metric learning on sequence embeddings (Kimothi et al.), as scikit-learn transformers."""

from dedal.metric.embeddings import Pooled, ProtVec, Seq2Vec
from dedal.metric.scml import SCML

__all__ = ["SCML", "Pooled", "ProtVec", "Seq2Vec"]
