"""Add one row to a table of any kind, which keeps its library and column types."""

import sys
from typing import Any

import numpy as np
from scipy import sparse


def take_row(X: Any, position: int) -> Any:
    """Return a table of one row, which may be a view."""
    return getattr(X, "iloc", X)[position : position + 1]


def append_row(X: Any, row: Any) -> Any:
    """Return a copy of ``X`` with one more row.

    A categorical column keeps its categories in their order, and gains the row's value
    if that is new. The other categories that the row declares play no part.
    """
    if sparse.issparse(X):
        return sparse.vstack([X, sparse.csr_array(row)], format="csr")
    row = row.toarray() if sparse.issparse(row) else row
    for name, table, append in _LIBRARIES:
        library = sys.modules.get(name)
        if library and isinstance(X, getattr(library, table)):
            return append(library, X, row)
    return np.concatenate([X, row])


def _columns(row: Any) -> list[list]:
    """Return the values of another library's row, as columns of length one."""
    return np.asarray(row, dtype=object).T.tolist()


def _append_pandas(pd: Any, X: Any, row: Any) -> Any:
    if not isinstance(row, pd.DataFrame):
        row = pd.DataFrame(dict(enumerate(_columns(row)))).set_axis(X.columns, axis=1)
    X, row = X.copy(), pd.DataFrame(row, columns=X.columns, copy=True)
    for position, dtype in enumerate(X.dtypes):
        kept, added = X.iloc[:, position], row.iloc[:, position]
        if isinstance(added.dtype, pd.CategoricalDtype):
            added = added.astype(object).infer_objects()
        if isinstance(dtype, pd.CategoricalDtype):
            new = [value for value in added.dropna() if value not in dtype.categories]
            kept = kept.cat.add_categories(new) if new else kept
            added = added.astype(kept.dtype)
        X.isetitem(position, kept)
        row.isetitem(position, added)
    return pd.concat([X, row], ignore_index=True)


def _append_polars(pl: Any, X: Any, row: Any) -> Any:
    if not isinstance(row, pl.DataFrame):
        row = pl.DataFrame(_columns(row), X.columns, orient="col")
    levels = pl.selectors.by_dtype(pl.Categorical, pl.Enum)
    as_text = [each.with_columns(levels.cast(pl.String)) for each in (X, row)]
    joined = pl.concat(as_text, how="vertical_relaxed")
    dtypes = dict(X.select(levels).schema)
    for name, dtype in dtypes.items():
        if isinstance(dtype, pl.Enum):
            values = pl.concat([dtype.categories, joined[name].tail(1).drop_nulls()])
            dtypes[name] = pl.Enum(values.unique(maintain_order=True))
    return joined.cast(dtypes)


def _append_arrow(pa: Any, X: Any, row: Any) -> Any:
    columns = row.columns if isinstance(row, pa.Table) else map(pa.array, _columns(row))
    arrays = []
    for dtype, added in zip(X.schema.types, columns, strict=True):
        if pa.types.is_dictionary(added.type):
            added = pa.array(added.to_pylist(), added.type.value_type)
        if pa.types.is_dictionary(dtype):
            added = added.cast(dtype.value_type).dictionary_encode().cast(dtype)
        arrays.append(added)
    tables = X, pa.table(arrays, X.column_names)
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()


_LIBRARIES = (
    ("pandas", "DataFrame", _append_pandas),
    ("polars", "DataFrame", _append_polars),
    ("pyarrow", "Table", _append_arrow),
)
