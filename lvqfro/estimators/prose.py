"""Finding free text that a model after the sampler probably reads.

New rows can only repeat the texts of the few real rows of their class. A model that reads them
learns those texts by heart, and ranks worse than without new rows.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from lvqfro.table.arrays import Flags
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.picking import pick_per_class
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_codes, is_text

LEAST_WORDS = 4  # on average; names and addresses have fewer
LEAST_TEXTS = 15  # of the largest class, and of the others
MOST_TEXTS = 2_000
READ_CHARACTERS = 1_000
SURPRISE = 3.5  # standard errors by which the words' ROC AUC must beat guessing


def telling_texts(survey: Survey, roles: list[Column]) -> list[str]:
    """The columns of free text whose words predict the class, unless the user gave their role."""
    rare = survey.labels != survey.target.largest
    names = [column.name for column in roles if column.role is Role.PARENT and not column.chosen]
    return [name for name in names if _words_predict(survey.sample[name], rare)]


def _words_predict(column: pa.ChunkedArray, rare: Flags) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not is_text(kind):
        return False
    codes, texts = as_codes(column)
    # Each text counts once, or a model would know it again.
    is_filled = codes >= 0
    _, first_rows = np.unique(codes[is_filled], return_index=True)
    labels = rare[is_filled][first_rows]
    sizes = np.minimum(np.bincount(labels, minlength=2), MOST_TEXTS)
    if sizes.min() < LEAST_TEXTS:
        return False
    chosen = pick_per_class(labels.astype(np.int64), sizes, 0)
    texts = pc.utf8_slice_codeunits(texts.take(chosen), 0, READ_CHARACTERS)
    labels = labels[chosen]
    mean_words = pc.mean(pc.count_substring_regex(texts, r"\S+")).as_py()
    if mean_words < LEAST_WORDS:
        return False

    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]").fit_transform(texts.to_pylist())
    scores = cross_val_predict(
        LogisticRegression(), words, labels, cv=3, method="decision_function"
    )
    # This is the standard error of ROC AUC for scores that are pure noise.
    error = np.sqrt((sizes.sum() + 1) / (12 * sizes.prod()))
    return bool(roc_auc_score(labels, scores) > 0.5 + SURPRISE * error)
