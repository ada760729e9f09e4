"""The signs that some unknown rows are edits of gone ones, and the limits that follow."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.pairing import Pairing, all_but_a_few
from lvqfro.monitoring.splits.sides import lowest_of_key
from lvqfro.monitoring.splits.strangers import Strangers
from lvqfro.table.arrays import Ints


class Sign(NamedTuple):
    pairing: Pairing  # its unknown rows may be edits of its gone ones
    kept: list[str]  # the columns that those edits would have left alone


def clear_signs(pairing: Pairing, names: list[str]) -> Iterator[Sign]:
    """The unknown rows pair off with the gone ones far better than chance would have it."""
    if not pairing.has_rows:
        return
    for kept in filter(pairing.is_beyond_luck, all_but_a_few(names)):
        yield Sign(pairing, kept)
    kept = pairing.best_columns(names)
    if kept and pairing.labels_agree(kept, if_too_few=True):
        yield Sign(pairing, kept)


def weak_signs(strangers: Strangers, names: list[str], aged_out: Ints) -> Iterator[Sign]:
    """Truly new rows often show these too, so an ID usually outweighs them."""
    pairing = strangers.pairing
    if not pairing.has_rows:
        return
    for kept in strangers.telltale_columns(names):
        yield Sign(pairing, kept)

    # An edit of a few cells is suspected unless some random rows pair off better.
    early = pairing.without_gone(aged_out)
    if early.has_rows:
        for kept in filter(early.is_as_good_as_random, all_but_a_few(names)):
            yield Sign(early, kept)

    # A window's new rows pair off with its oldest store by store, so the labels must agree too.
    if len(early.gone) < len(pairing.gone):
        kept = pairing.best_columns(names)
        if kept and pairing.labels_agree(kept):
            yield Sign(pairing, kept)


def signs_of_a_return(strangers: Strangers, names: list[str]) -> Iterator[Sign]:
    """The gone rows seem to be back as a whole, with their labels.

    A panel's new day pairs off with an old one too, and may repeat its labels. But so do the days
    that stayed, or else a column such as the weekday is what sets the two days apart.
    """
    pairing = strangers.pairing
    if not (pairing.has_rows and len(strangers.staying)):
        return
    varied = [name for name in names if strangers.gone_rows_vary(name)]
    kept = pairing.best_columns(varied)
    if kept and pairing.labels_agree(kept) and strangers.are_telltale(kept):
        yield Sign(pairing, kept)


def signs_of_a_full_swap(pairing: Pairing, names: list[str]) -> Iterator[Sign]:
    """Where most rows are in question, random rows are the same ones and show nothing."""
    is_most = 2 * len(pairing.gone) > pairing.earlier.source_rows
    if is_most and (kept := pairing.preserved_columns(names)):
        yield Sign(pairing, kept)


def lower_limits(limits: Ints, signs: Iterable[Sign]) -> None:
    for pairing, kept in signs:
        unknown = pairing.unknown
        sides = most_seen_sides(pairing.earlier, pairing.gone, pairing.rows, unknown, kept)
        limits[unknown] = np.minimum(limits[unknown], sides)


def most_seen_sides(
    earlier: Ledger, old_rows: Ints, rows: Identities, new_rows: Ints, names: list[str]
) -> Ints:
    """For each of the new rows: among the old ones that equal it in these columns."""
    old_keys = earlier.identities.keys(names, old_rows)
    return lowest_of_key(earlier.sides[old_rows], old_keys, rows.keys(names, new_rows))
