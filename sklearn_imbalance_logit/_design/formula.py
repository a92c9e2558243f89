"""A formula's terms, as formulaic reads them."""

from typing import Any, NamedTuple

from .._extras import import_extra
from .._text import list_names
from .expressions import parse

_LONGEST_TEXT, _MOST_TERMS = 100_000, 20_000


class Source(NamedTuple):
    """One factor of a term: a column's name, or the text of an expression."""

    text: str
    is_column: bool

    @property
    def variables(self) -> tuple[str, ...]:
        return (self.text,) if self.is_column else parse(self.text).variables


def read_formula(text: Any, names: list[str]) -> list[tuple[Source, ...]]:
    """Return the factors of each term but the intercept, lower orders first."""
    if not isinstance(text, str) or len(text) > _LONGEST_TEXT:
        raise ValueError(
            f"The 'formula' parameter must be None, or text of at most "
            f"{_LONGEST_TEXT:,} characters, such as 'site * treated + log(age)'."
        )
    terms = [
        tuple(Source(f.expr, f.eval_method.value == "lookup") for f in term.factors)
        for term in _parsed(text, names)
    ]
    if (intercept := (Source("1", False),)) not in terms:
        raise ValueError(
            "The formula cannot remove the intercept. Leave out '- 1' or '0 +'; "
            "SampleMinimaxClassifier has fit_intercept=False."
        )
    terms.remove(intercept)
    sources = [source for term in terms for source in term]
    if not terms or not all(source.variables for source in sources):
        raise ValueError(f"Every term of the formula {text!r} must use a column of X.")
    _require_columns([name for source in sources for name in source.variables], names)
    return terms


def _parsed(text: str, names: list[str]) -> Any:
    formulaic = import_extra("formulaic", "formula")
    parser = formulaic.parser.DefaultFormulaParser()
    context = {"__formulaic_variables_available__": names}
    try:
        tree = parser.get_ast(text, context=context)
        if _count_terms(tree, len(names)) > _MOST_TERMS:
            raise ValueError(f"it may have over {_MOST_TERMS:,} terms")
        formula = formulaic.Formula.from_spec(text, context=context)
    except (
        formulaic.errors.FormulaicError,
        SyntaxError,
        ValueError,
        RecursionError,
    ) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"The formula {text!r} cannot be read: {reason}. Q('name') quotes a name."
        ) from None
    if not isinstance(formula, formulaic.SimpleFormula):
        raise ValueError(
            f"The formula {text!r} must be a right-hand side alone, without '~' or "
            "'|'. Pass the labels as y, and any clusters as groups."
        )
    # A name that is only taken away, as in ". - name", is in no term.
    _require_columns(_names_in(tree), names)
    return formula


def _names_in(node: Any) -> list[str]:
    if hasattr(node, "operator"):
        return [name for each in node.args for name in _names_in(each)]
    return [node.token] if node.kind.value == "name" else []


def _require_columns(used: list[str], names: list[str]) -> None:
    if unknown := [name for name in dict.fromkeys(used) if name not in names]:
        raise ValueError(
            f"The formula names {list_names(unknown)}, but X has no such column. Its "
            f"columns are {list_names(names)}. In a pipeline, keep the names with "
            "set_output(transform='pandas')."
        )


def _count_terms(node: Any, n_columns: int) -> float:
    """Bound the terms that would be listed, before the work of listing them."""
    if not hasattr(node, "operator"):
        return 1
    symbol, counts = (
        node.operator.symbol,
        [_count_terms(a, n_columns) for a in node.args],
    )
    if symbol in ("**", "^") and (power := str(node.args[1])).isdigit():
        return min(counts[0], _MOST_TERMS) ** min(int(power), 64) + int(power)
    if symbol in ("*", ":", "/", "in"):
        return min(
            counts[0] * counts[1] + sum(counts) * (symbol != ":"), 2 * _MOST_TERMS
        )
    return n_columns if symbol == "." else sum(counts)
