"""The arithmetic and the functions that a formula may use.

An expression is data. Its syntax tree is checked against a short list, and then walked
here. Python never evaluates it.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._extras import import_extra
from .._typing import Array
from .table import Levels, Table, label_of

_OPERATORS: dict[type, Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_NUMPY = "log log1p log2 log10 exp sqrt abs sin cos minimum maximum"
_FUNCTIONS = {"I": np.positive} | {name: getattr(np, name) for name in _NUMPY.split()}
# Transforms that learn from the training rows, under formulaic's names for them.
_LEARNED = ("center", "scale", "poly", "bs", "cr", "cc", "ns")
_KEYWORDS = {
    "df",
    "degree",
    "knots",
    "lower_bound",
    "upper_bound",
    "constraints",
    "raw",
    "extrapolation",
}
_INSTEAD = {
    "offset": "an offset is a column, named by the parameter offset",
    "factor": "write C() for a factor",
    "relevel": "write C(name, Treatment('reference'))",
}
_MOST_COLUMNS = 200
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`""")


@dataclass(frozen=True)
class Expression:
    """A checked syntax tree, and the variables in it.

    ``stepped`` are those that it compares or rounds. Inside ``C()`` it ``is_factor``,
    and may have a ``reference`` and an ``order`` of levels.
    """

    tree: ast.expr
    variables: tuple[str, ...]
    stepped: tuple[str, ...]
    is_factor: bool = False
    reference: str | None = None
    order: tuple[str | None, ...] = ()

    @property
    def is_bare(self) -> bool:
        """Whether it is one variable, with nothing done to its values."""
        return isinstance(self.tree, ast.Name)


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """Check the text of one factor of a formula."""
    source = _QUOTED.sub(lambda found: found[1] or f"Q({found[2]!r})", text)
    try:
        tree, options = ast.parse(source.strip(), mode="eval").body, {}
        if isinstance(tree, ast.Call) and _dotted(tree.func) == "C" and tree.args:
            options, tree = _factor_options(tree), tree.args[0]
        tree = _checked(tree)
    except (SyntaxError, ValueError, RecursionError, OverflowError) as error:
        raise ValueError(
            f"The formula cannot use {text!r}: {error}. It may hold columns, numbers, "
            f"arithmetic, comparisons, C() and {', '.join([*_FUNCTIONS, *_LEARNED])}. "
            "Put any other name in `backticks`, and compute anything else beforehand."
        ) from None
    steps = (
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
        or isinstance(getattr(node, "op", None), ast.FloorDiv | ast.Mod)
    )
    stepped = tuple(name for node in steps for name in _variables(node))
    return Expression(tree, _variables(tree), stepped, **options)


def _variables(tree: ast.AST) -> tuple[str, ...]:
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    return tuple(dict.fromkeys(names))


def _dotted(node: ast.expr) -> str:
    """Return a name with any dots in it, which R allows in a column's."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Name):
        return node.id
    raise ValueError(f"{ast.unparse(node)} is no name")


def _checked(node: ast.expr) -> ast.expr:
    """Rebuild a tree from allowed nodes. A call's name and options become constants."""
    match node:
        case ast.Name() | ast.Attribute():
            return ast.Name(_dotted(node))
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return ast.Name(name)
        case ast.Constant(int(number) | float(number)):
            return ast.Constant(float(number))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return ast.UnaryOp(op, _checked(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return ast.BinOp(_checked(left), op, _checked(right))
        case ast.Compare(
            left, [ast.Eq() | ast.NotEq()] as ops, [ast.Constant(str()) as label]
        ):
            return ast.Compare(_checked(left), ops, [label])
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return ast.Compare(_checked(left), [op], [_checked(right)])
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError("write ** for a power")
        case ast.Call():
            return _checked_call(node)
    raise ValueError(f"{ast.unparse(node)} is not allowed")


def _checked_call(node: ast.Call) -> ast.Call:
    name = _dotted(node.func).removeprefix("np.")
    if (
        name in _FUNCTIONS
        and len(node.args) == _FUNCTIONS[name].nin
        and not node.keywords
    ):
        return ast.Call(ast.Constant(name), list(map(_checked, node.args)), [])
    if name in _INSTEAD:
        raise ValueError(_INSTEAD[name])
    if name not in _LEARNED or not 1 <= len(node.args) <= 2:
        raise ValueError(f"{ast.unparse(node)} is no call of a known function")
    given = {each.arg: each.value for each in node.keywords}
    given |= zip(["degree" if name == "poly" else "df"], node.args[1:], strict=False)
    if unknown := given.keys() - _KEYWORDS:
        raise ValueError(f"{name} takes no {unknown.pop()}")
    options = {key: _literal(value) for key, value in given.items()}
    for size in (options.get("df", 1), options.get("degree", 1)):
        if not (isinstance(size, int) and 0 < size <= _MOST_COLUMNS):
            raise ValueError(f"df and degree must be from 1 to {_MOST_COLUMNS}")
    keywords = [ast.keyword(key, ast.Constant(value)) for key, value in options.items()]
    # Its place in the text names what it learns.
    return ast.copy_location(
        ast.Call(ast.Constant(name), [_checked(node.args[0])], keywords), node
    )


def _literal(node: ast.expr) -> Any:
    if any(isinstance(each, ast.Call | ast.Name) for each in ast.walk(node)):
        raise ValueError(
            f"{ast.unparse(node)} is no plain value, such as 4 or [20, 50]"
        )
    return ast.literal_eval(node)


def _factor_options(call: ast.Call) -> dict[str, Any]:
    options: dict[str, Any] = {"is_factor": True}
    given = [(None, each) for each in call.args[1:]]
    for key, value in [*given, *((each.arg, each.value) for each in call.keywords)]:
        if key == "levels":
            options["order"] = tuple(map(label_of, np.ravel(_literal(value)).tolist()))
            continue
        inner = [
            *getattr(value, "args", ()),
            *(k.value for k in getattr(value, "keywords", ())),
        ]
        coding = _dotted(getattr(value, "func", value))
        if coding not in ("Treatment", "contr.treatment") or len(inner) > 1:
            raise ValueError("C() takes only Treatment('reference') and levels=[...]")
        options["reference"] = label_of(_literal(inner[0])) if inner else None
    return options


@np.errstate(all="ignore")
def evaluate(node: Any, table: Table, state: dict[str, Any]) -> Any:
    """Return a checked tree's value. Transforms add to ``state`` what it lacks."""
    match node:
        case ast.Name(name):
            return table[name]
        case ast.Constant(value):
            return value
        case ast.Compare(left, [op], [ast.Constant(label)]) if isinstance(
            column := evaluate(left, table, state), Levels
        ) and isinstance(op, ast.Eq | ast.NotEq):
            return 1.0 * (column.marks(label_of(label)) == isinstance(op, ast.Eq))
    operands = [evaluate(each, table, state) for each in _operands(node)]
    if any(isinstance(each, Levels | str) for each in operands):
        raise ValueError(
            f"The formula does arithmetic on a factor, or compares numbers with text, "
            f"among {_variables(node)}."
        )
    if not isinstance(node, ast.Call):
        op = node.ops[0] if isinstance(node, ast.Compare) else node.op
        return 1.0 * _OPERATORS[type(op)](*operands)
    name = getattr(node.func, "value", "")
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](*operands)
    options = {each.arg: getattr(each.value, "value", None) for each in node.keywords}
    return _transform(
        name, operands[0], options, state.setdefault(str(node.col_offset), {})
    )


def _operands(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]


def _transform(name: str, x: Array, options: dict, state: dict[str, Any]) -> Array:
    if not np.isfinite(x).all():
        return np.full(np.shape(x), np.nan)
    if name == "ns":
        # R's natural spline: knots at quantiles, and no part of the intercept.
        levels = np.linspace(0, 1, options.pop("df", 1) + 1)[1:-1]
        name, options = (
            "cr",
            {"knots": np.quantile(x, levels), "constraints": "center"} | options,
        )
    if name == "bs":
        options = {"extrapolation": "extend"} | options
    transform = import_extra("formulaic.transforms", "formula").TRANSFORMS[name]
    try:
        values = transform(x, **options, _state=state)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The formula's {name}() failed: {error}") from error
    return (
        np.column_stack(list(values.values()))
        if isinstance(values, dict)
        else np.asarray(values)
    )
