"""The control that reads no model: do the words alone tell the forget set from the holdout?"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale

from probes.audit.data.rows import Row

_LENGTH_WEIGHT = 0.2  # a row of TF-IDF has length 1, and two columns must not drown it


def text_scores(rows: Sequence[Row], labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row's score from a probe that never saw its fold. It reads tokens, so it works in any script."""
    words = TfidfVectorizer(analyzer=_terms, sublinear_tf=True).fit_transform(rows)
    lengths = scale(np.log([(len(row.example.prompt), len(row.example.answer)) for row in rows]))
    features = sparse.hstack([words, _LENGTH_WEIGHT * lengths], format="csr")
    probe = LogisticRegression(class_weight="balanced")
    return cross_val_predict(probe, features, labels, cv=PredefinedSplit(folds), method="decision_function")


def _terms(row: Row) -> list[str]:
    return [f"asked {token}" for token in row.example.prompt] + [f"told {token}" for token in row.example.answer]
