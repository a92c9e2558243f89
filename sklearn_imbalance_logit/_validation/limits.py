"""The stated size limits."""

from .._linalg.factor import MAX_MATRIX_WIDTH
from ..exceptions import SizeLimitError

# A fit holds up to about 30 vectors of this length, which take 2 GB.
MAX_COLUMNS = 2**23
# The most training values that a model which keeps its rows will copy: 16 GB.
MAX_STORED_VALUES = 2_000_000_000
# The regressor inverts a matrix of the smaller of its rows and columns: 3.2 GB.
MAX_REGRESSION_RANK = 20_000
# Training values must be squared and summed in float64.
LARGEST_VALUE = 1e100
SMALLEST_SPREAD = 1e-100
# A prediction has reached its limiting form long before a row is this large.
LARGEST_QUERY = 1e120


def check_size(size: int, limit: int, what: str, advice: str) -> None:
    """Refuse ``size`` units of ``what`` when that is past ``limit``."""
    if size > limit:
        raise SizeLimitError(f"Got {size:,} {what}; the limit is {limit:,}. {advice}")


def check_stored(n_values: int) -> None:
    """Refuse more training values than a model that keeps them can hold."""
    advice = (
        "This model keeps its training rows. Down-sample the majority and set "
        "prevalence, or use OwenLimitLogisticRegression, which keeps none."
    )
    check_size(n_values, MAX_STORED_VALUES, "training values", advice)


def check_interval_width(n_columns: int) -> None:
    """Refuse intervals for more columns than a matrix is formed for."""
    advice = "Predictions still work. For intervals, refit on fewer columns."
    check_size(n_columns, MAX_MATRIX_WIDTH, "columns for intervals", advice)


def check_width(n_columns: int) -> None:
    """Refuse more columns than any estimator here takes."""
    advice = "Hash the features into fewer columns, or drop the empty ones."
    check_size(n_columns, MAX_COLUMNS, "columns", advice)
