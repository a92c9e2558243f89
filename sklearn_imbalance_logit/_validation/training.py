"""From the arguments of a classifier's ``fit`` to checked rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.utils.validation import validate_data

from .._dask.pairing import Partitions, in_memory
from .._dask.pieces import header_of, is_lazy
from .._dask.tasks import reduce_pieces
from .._data.blocks import Block
from .._data.dataset import Dataset, describe
from .._data.rows import LocalRows, Rows, StreamedRows, add, cut
from .._data.threads import block_threads
from .._design.smooth import Labelled
from .._linalg.matrices import dense
from .._typing import Array, Map
from .features import (
    check_training,
    find_offset,
    has_gaps,
    known_names,
    name_variables,
    require_finite,
)
from .frames import (
    as_columns,
    expanded,
    learned,
    plan_for,
    read_planned,
    wants_design,
)
from .groups import read_groups
from .labels import Tally, choose_rare, is_conventional, read_labels, tally
from .limits import LARGEST_VALUE, SMALLEST_SPREAD, check_stored, check_width
from .pieces import piece_has_gaps, read_piece, survey, tally_piece
from .weights import read_weights


@dataclass(frozen=True)
class Training:
    """Checked training data. Per-class arrays list the majority, then the events.

    ``offset`` is that column's place in ``theta``, which starts with the intercept.
    ``means`` are the columns', unless the caller's own rows were sparse.
    """

    rows: Rows
    classes: Array
    rare: int
    counts: Array
    totals: Array
    squared_weights: Array
    whole_weights: bool
    offset: int | None
    means: Array | None
    in_units: bool
    in_order: bool

    def describe(
        self, *, center: bool = True, weight_scale: float = 1.0, frequency: bool = True
    ) -> Dataset:
        """Look at the rows, with every weight multiplied by ``weight_scale``."""
        rows = self.rows
        if weight_scale != 1:
            rows = rows.reweighted(lambda block: weight_scale)
        data = describe(
            rows,
            self.counts,
            self.totals * weight_scale,
            center=center,
            offset=self.offset,
            frequency=frequency,
            in_units=self.in_units,
        )
        if not self.in_units and data.spread.min() < SMALLEST_SPREAD:
            raise ValueError(
                f"Column {data.spread.argmin()} of X varies by less than "
                f"{SMALLEST_SPREAD:g}, too little to square in float64. Rescale it."
            )
        return replace(data, in_order=True) if self.in_order else data


def require_target(estimator: Any, y: Any) -> None:
    """Refuse a fit without targets."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, "
            "but the target y is None."
        )


@contextmanager
def open_training(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any = None,
    *,
    keeps_rows: bool = False,
) -> Iterator[Training]:
    """Validate the data, and lend it threads for as long as the fit lasts."""
    require_target(estimator, y)
    with block_threads(estimator.n_jobs) as threads:
        read = _read_lazy if is_lazy(X) else _read
        rows, counted, rare = read(
            estimator, X, y, sample_weight, groups, keeps_rows, threads
        )
        rows.threads = threads
        offset = find_offset(estimator, estimator.offset)
        name, names = type(estimator).__name__, known_names(estimator)
        if (design := estimator._design_) is not None and offset is not None:
            label = name_variables(estimator)[offset]
            offset = next(t.columns.start for t in design.terms if t.name == label)
        sums = rows.reduce(partial(_checked_sums, name, names, design is not None))
        counts, totals, squares = counted.sums[[1 - rare, rare]].T
        if offset is not None and estimator.prevalence is not None and totals.all():
            _refuse_double_correction(estimator, rows, offset, totals)
        yield Training(
            rows,
            counted.classes,
            rare,
            counts.astype(np.int64),
            totals,
            squares,
            counted.whole_weights,
            None if offset is None else offset + 1,
            sums[1:] / sums[0] if len(sums) else None,
            bool(estimator.smooth),
            design is not None,
        )


def _read(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    keeps_rows: bool,
    threads: Map,
) -> tuple[Rows, Tally, int]:
    X, y, sample_weight, groups = in_memory(
        X, y=y, sample_weight=sample_weight, groups=groups
    )
    designed = wants_design(estimator, X)
    if designed:
        validate_data(estimator, X := as_columns(X), skip_check_array=True)
    else:
        X = check_training(estimator, X)
        designed = estimator._takes_gaps and has_gaps(X)
    plan = plan_for(estimator, X) if designed else None
    if keeps_rows and plan is None:
        check_stored(X.size)
    y = read_labels(y, X.shape[0])
    weight = read_weights(sample_weight, X.shape[0])
    counted = tally(y, weight)
    rare = _choose_event(estimator, counted)
    marks = y == counted.classes[rare], weight, read_groups(groups, len(y))
    if plan is None:
        estimator._design_ = None
        return LocalRows(cut(X, *marks)), counted, rare
    rows = Labelled(read_planned(plan, X), *marks, counted.whole_weights)
    design = estimator._design_ = learned(plan, rows, threads)
    if keeps_rows:
        check_stored(len(y) * design.stored)
    return expanded(design, rows), counted, rare


def _read_lazy(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    keeps_rows: bool,
    threads: Map,
) -> tuple[Rows, Tally, int]:
    validate_data(estimator, header := header_of(X), skip_check_array=True)
    check_width(width := estimator.n_features_in_)
    partitions = Partitions(X, y=y, sample_weight=sample_weight, groups=groups)
    columns = list(partitions.columns.values())
    counted = reduce_pieces(tally_piece, add, *columns[:2])
    rare = _choose_event(estimator, counted)
    pieces, design = [partitions.features, *columns], None
    if wants_design(estimator, header) or (
        estimator._takes_gaps and reduce_pieces(piece_has_gaps, max, pieces[0])
    ):
        plan = plan_for(estimator, header)
        design = learned(plan, survey(plan, counted, rare, pieces), threads)
        width = design.width
    estimator._design_ = design
    read = partial(read_piece, design, counted.classes[rare])
    rows = StreamedRows(read, pieces, (counted.n_rows, width), reduce_pieces)
    if not keeps_rows:
        return rows, counted, rare
    check_stored(rows.n_rows * (width if design is None else design.stored))
    return LocalRows(rows.reduce(lambda block: [block])), counted, rare


def _choose_event(estimator: Any, counted: Tally) -> int:
    """Return the position of the class that ``prevalence`` and ``offset`` speak of."""
    settings = [
        f"{name}={value}"
        for name in ("prevalence", "offset")
        if (value := getattr(estimator, name)) is not None
    ]
    rare = choose_rare(counted, estimator.rare_label, next(iter(settings), None))
    only_offset = (
        settings and estimator.prevalence is None and estimator.rare_label is None
    )
    if only_offset and rare == 0 and is_conventional(counted.classes):
        raise ValueError(
            f"offset={estimator.offset!r} could belong to either class, since "
            f"{counted.classes.tolist()[1]!r} is the majority, as it is after a "
            "meta-estimator has recoded labels such as 'fraud' and 'ok'. Set "
            "rare_label to the class whose log-odds the offset adds to, as this model "
            "receives it."
        )
    return rare


def _refuse_double_correction(
    estimator: Any, rows: Rows, offset: int, totals: Array
) -> None:
    """Refuse an offset that by itself takes the sample's rate to about ``prevalence``.

    Such a column is minus the logarithm of the majority's sampling rates.
    """
    negative, population = rows.reduce(partial(_implied_majority, offset))
    odds = totals[1] / np.array([totals[0], population])
    with np.errstate(divide="ignore"):
        before, after = np.abs(logit(estimator.prevalence) - np.log(odds))
    if not negative and after < min(before / 2, np.log(2)):
        raise ValueError(
            f"offset={estimator.offset!r} already undoes the down-sampling that "
            f"prevalence={estimator.prevalence} describes, so the two would correct "
            "for it twice. Drop prevalence, and score new rows at an offset of 0. If "
            "the offset is an exposure instead, subtract its mean."
        )


def _implied_majority(offset: int, block: Block) -> tuple[int, float]:
    index = block.present(False)
    values = dense(block.X[:, [offset]])[index, 0]
    return int(np.count_nonzero(values < 0)), block.weights[index] @ np.exp(values)


def _checked_sums(name: str, names: Any, designed: bool, block: Block) -> Array:
    check_values(block, name, None if designed else names)
    if sparse.issparse(block.raw) and not designed:
        return np.empty(0)
    return block.moments(block.weights)


def check_values(block: Block, estimator_name: str, names: Any) -> int:
    """Refuse NaN, infinity, and values whose squares would overflow."""
    values = block.raw.data if sparse.issparse(block.raw) else block.raw
    if values.dtype.kind != "f" or not values.size:
        return 0
    flat = values.ravel(order="K")
    if not float(flat.dot(flat)) < LARGEST_VALUE**2:
        require_finite(block.raw, estimator_name, names)
        if float(np.abs(flat).max()) > LARGEST_VALUE:
            raise ValueError(
                f"X holds a value beyond {LARGEST_VALUE:g} in size, too large to "
                "square in float64. Rescale that column."
            )
    return 0
