"""New rows' categories, against their rules and against what real rows hold."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from lvqfro.storage import Location
from lvqfro.synthesis.rules.records import EMPTY_TERM
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import Values, as_codes, as_text, plain

MOST_PAIRED_COLUMNS = 64  # the work is quadratic in this, so a wider table is checked in stretches
UNSEEN = -1


class Categories:
    """The categories of the sampled real rows, and those that the rules state.

    A *code* numbers one column's categories from 1, and a null's is 0. A *term* numbers the texts
    by which rules name categories, across all columns.
    """

    def __init__(self, real: pa.Table, labels: Ints, names: Sequence[str], rules: Location) -> None:
        self.names = list(names)
        self.labels = labels
        self.real_codes: dict[str, Ints] = {}
        self.values: dict[str, pa.Array] = {}
        texts = {}  # by column, the text of each code
        for name in names:
            codes, values = as_codes(real[name])
            self.real_codes[name] = codes + 1
            self.values[name] = values
            texts[name] = [EMPTY_TERM, *map(as_text, values.to_pylist())]

        all_texts = [text for name in names for text in texts[name]]
        terms = pc.unique(pa.array(all_texts, pa.string()))
        self.term_of_code = {
            name: pc.index_in(pa.array(texts[name]), terms).to_numpy() for name in names
        }
        self.stated_terms = _read_terms(rules, self.names, terms)

    def of_rows(self, rows: pa.Table) -> dict[str, Ints]:
        """By column, the rows' codes. A category that no sampled row has is UNSEEN."""
        return {name: self._codes(name, rows[name]) for name in self.names}

    def _codes(self, name: str, cells: Values) -> Ints:
        values = plain(cells)
        places = pc.index_in(values, self.values[name])
        codes = places.fill_null(UNSEEN - 1).to_numpy() + 1
        is_null = values.is_null().to_numpy(zero_copy_only=False)
        return np.where(is_null, 0, codes)

    def unlike_rule(self, name: str, codes: Ints, rules: Ints) -> Flags:
        """The rows whose category is not the one that their rule states."""
        by_rule = self.stated_terms[:, self.names.index(name)]
        stated = by_rule.take(rules, mode="clip")
        return np.asarray(stated != self.term_of_code[name][codes])

    def unseen_pairs(self, codes: dict[str, Ints], parents: Ints) -> Flags:
        """The rows with two categories that no real row holds together."""
        # A row that has all of its parent's categories needs no look.
        is_changed = np.zeros(len(parents), bool)
        for name in codes:
            is_changed |= codes[name] != self.real_codes[name][parents]
        rows = np.flatnonzero(is_changed)

        has_unseen_pair = np.zeros(len(parents), bool)
        if not len(rows):
            return has_unseen_pair
        for names, real_pairs in self._real_pairs:
            one_hot = self._one_hot({name: codes[name][rows].clip(0) for name in names})
            unseen = _pairs_in(one_hot) > real_pairs
            unseen_per_row = (one_hot @ unseen).multiply(one_hot).sum(axis=1)
            has_unseen_pair[rows] |= unseen_per_row > 0
        return has_unseen_pair

    @cached_property
    def _real_pairs(self) -> list[tuple[list[str], sparse.csr_array]]:
        """Each stretch of columns, with the pairs of categories that real rows hold in it."""
        stretches = []
        for start in range(0, len(self.names), MOST_PAIRED_COLUMNS):
            names = self.names[start : start + MOST_PAIRED_COLUMNS]
            one_hot = self._one_hot({name: self.real_codes[name] for name in names})
            stretches.append((names, _pairs_in(one_hot)))
        return stretches

    def _one_hot(self, codes: dict[str, Ints]) -> sparse.csr_array:
        """The shape is (rows, categories of all these columns, with a null for each)."""
        sizes = [len(self.values[name]) + 1 for name in codes]
        column_starts = np.cumsum([0, *sizes])
        places = np.column_stack(list(codes.values())) + column_starts[:-1]
        ones = np.ones(places.size, np.float32)
        row_starts = np.arange(len(places) + 1) * len(codes)
        shape = len(places), column_starts[-1]
        return sparse.csr_array((ones, places.ravel(), row_starts), shape=shape)

    def foreign(self, codes: dict[str, Ints], labels: Ints) -> dict[str, int]:
        """By column, how many rows hold a category that their class never has."""
        classes = int(max(self.labels.max(), labels.max())) + 1
        counts = {}
        for name in codes:
            # One number stands for a category together with a class.
            pairs = codes[name] * classes + labels
            real_pairs = self.real_codes[name] * classes + self.labels
            is_foreign = ~np.isin(pairs, real_pairs) & (codes[name] > 0)
            counts[name] = int(np.count_nonzero(is_foreign))
        return counts


def _read_terms(rules: Location, names: list[str], terms: pa.Array) -> Ints:
    """The place in `terms` of what each rule states. The shape is (rules, columns)."""
    stated = [np.arange(0)]
    if names:
        for batch in parquet_table([rules]).batches(["column", "term"]):
            texts = batch["term"].filter(pc.is_in(batch["column"], pa.array(names)))
            stated.append(pc.index_in(texts, terms).fill_null(UNSEEN).to_numpy())
    # Every rule has a term for every column, and they are stored in the order of the rules.
    return np.concatenate(stated).reshape(-1, max(len(names), 1)).astype(np.int32)


def _pairs_in(one_hot: sparse.csr_array) -> sparse.csr_array:
    """For each two categories, whether some row holds both."""
    return (one_hot.T @ one_hot) > 0
