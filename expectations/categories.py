"""New rows' categories, against their rules and against what real rows hold."""

from collections.abc import Iterator, Sequence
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
    """A category's code counts from 1 among the sampled real rows', and a null's is 0."""

    def __init__(self, real: pa.Table, labels: Ints, names: Sequence[str], rules: Location) -> None:
        self.names = list(names)
        self.labels = labels
        found = {name: as_codes(real[name]) for name in names}
        self.real = {name: codes + 1 for name, (codes, _) in found.items()}
        self.values = {name: values for name, (_, values) in found.items()}
        texts = {n: [EMPTY_TERM, *map(as_text, v.to_pylist())] for n, v in self.values.items()}
        known = pc.unique(pa.array([text for own in texts.values() for text in own], pa.string()))
        self.terms = {n: pc.index_in(pa.array(own), known).to_numpy() for n, own in texts.items()}
        # Every rule has a term for every column, and they are stored in the order of the rules.
        stated = [np.arange(0)]
        for batch in parquet_table([rules]).batches(["column", "term"]) if names else ():
            terms = batch["term"].filter(pc.is_in(batch["column"], pa.array(names)))
            stated.append(pc.index_in(terms, known).fill_null(UNSEEN).to_numpy())
        self.stated = np.concatenate(stated).reshape(-1, max(len(names), 1)).astype(np.int32)

    def of_rows(self, rows: pa.Table) -> dict[str, Ints]:
        return {name: self._codes(name, rows[name]) for name in self.names}

    def _codes(self, name: str, cells: Values) -> Ints:
        values = plain(cells)
        codes = pc.index_in(values, self.values[name]).fill_null(UNSEEN - 1).to_numpy() + 1
        return np.where(values.is_null().to_numpy(zero_copy_only=False), 0, codes)

    def unlike_rule(self, name: str, codes: Ints, rules: Ints) -> Flags:
        stated = self.stated[:, self.names.index(name)].take(rules, mode="clip")
        return np.asarray(stated != self.terms[name][codes])

    def unseen_pairs(self, codes: dict[str, Ints], parents: Ints) -> Flags:
        """The rows with two categories that no real row holds together."""
        wrong = np.zeros(len(parents), bool)
        changed = [own != self.real[name][parents] for name, own in codes.items()]
        rows = np.flatnonzero(np.any([wrong, *changed], axis=0))
        for names, together in self._together if len(rows) else ():
            flags = self._one_hot({name: codes[name][rows].clip(0) for name in names})
            unseen = ((flags.T @ flags) > 0) > together
            wrong[rows] |= (flags @ unseen).multiply(flags).sum(axis=1) > 0
        return wrong

    @cached_property
    def _together(self) -> list[tuple[list[str], sparse.csr_array]]:
        starts = range(0, len(self.names), MOST_PAIRED_COLUMNS)
        stretches = [self.names[start : start + MOST_PAIRED_COLUMNS] for start in starts]
        flags = [self._one_hot({name: self.real[name] for name in names}) for names in stretches]
        return [(names, (own.T @ own) > 0) for names, own in zip(stretches, flags, strict=True)]

    def _one_hot(self, codes: dict[str, Ints]) -> sparse.csr_array:
        starts = np.cumsum([0, *(len(self.values[name]) + 1 for name in codes)])
        places = np.column_stack(list(codes.values())) + starts[:-1]
        cells = np.ones(places.size, np.float32), places.ravel()
        ends = np.arange(len(places) + 1) * len(codes)
        return sparse.csr_array((*cells, ends), shape=(len(places), starts[-1]))

    def foreign(self, codes: dict[str, Ints], labels: Ints) -> Iterator[tuple[str, int]]:
        """Per column, how many rows hold one that their class never has."""
        classes = int(max(self.labels.max(), labels.max())) + 1
        for name, own in codes.items():
            held = np.isin(own * classes + labels, self.real[name] * classes + self.labels)
            yield name, int(np.count_nonzero(~held & (own > 0)))
