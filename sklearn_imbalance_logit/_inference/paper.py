"""Tables in Markdown and in LaTeX, in which every name stays text."""

import re
from typing import NamedTuple

_MARKDOWN = re.compile(r"([\\`*_\[\]|$~#!])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
    }
)
_INFINITY = re.compile(r"\binf\b")


class PaperRow(NamedTuple):
    """A label, whether it is indented, and the cells beside it."""

    label: str
    is_level: bool
    cells: list[str]


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def markdown(rows: list[PaperRow]) -> str:
    """Return a pipe table. The first row holds the titles."""
    lines = [
        [
            "&emsp;" * is_level
            + _MARKDOWN.sub(r"\\\1", _one_line(label)).translate(_ENTITIES),
            *(_INFINITY.sub("∞", cell).translate(_ENTITIES) for cell in cells),
        ]
        for label, is_level, cells in rows
    ]
    lines.insert(1, [":--", *["--:"] * len(rows[0].cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def latex(rows: list[PaperRow]) -> str:
    """Return a tabular environment. The first row holds the titles."""
    titles, *body = (
        # The braces keep a bracket or a star from joining the line break before it.
        " & ".join(
            [
                r"\quad " * is_level + "{" + _one_line(label).translate(_LATEX) + "}",
                *(
                    _INFINITY.sub(r"$\\infty$", cell.translate(_LATEX))
                    for cell in cells
                ),
            ]
        )
        + r" \\"
        for label, is_level, cells in rows
    )
    begin, rule = r"\begin{tabular}{l" + "r" * len(rows[0].cells) + "}", r"\hline"
    return "\n".join([begin, rule, titles, rule, *body, rule, r"\end{tabular}"])
