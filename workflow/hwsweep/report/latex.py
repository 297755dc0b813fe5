"""Tables and figures as LaTeX that pdflatex accepts, whatever names they hold."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from hwsweep.study.figures import COLUMN_INCHES

# A table of more rows has to break across pages.
_MOST_ROWS_ON_A_PAGE = 45
# A longer cell makes its column wrap.
_LONGEST_CELL = 40
# \raggedright would take over the \\ that ends a row.
_RAGGED = r"\rightskip=0pt plus 1fil\relax "
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
# A wider figure, or a table with more characters in a row, spans both columns of a page.
_WIDEST_IN_COLUMN, _LONGEST_ROW_IN_COLUMN = 1.1 * COLUMN_INCHES, 60
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_MATHEMATICS = {
    **dict(zip("αβγδεζηθικλμνξπρστ", _GREEK.split(), strict=True)),
    **{"φ": "phi", "χ": "chi", "ψ": "psi", "ω": "omega", "Δ": "Delta", "Σ": "Sigma", "µ": "mu"},
    **{"×": "times", "·": "cdot", "±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "÷": "div"},
    **{"→": "rightarrow", "∞": "infty", "†": "dagger"},
}
_ESCAPES = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        # After a row's end, LaTeX would read these as options.
        **{mark: "{" + mark + "}" for mark in "[]*"},
        **{mark: f"${mark}$" for mark in "<>|"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{mark: f"$\\{name}$" for mark, name in _MATHEMATICS.items()},
        **{mark: f"$^{digit}$" for digit, mark in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
        **{"⁻": "$^-$", "−": "$-$", "–": "--", "—": "---", "…": r"\dots{}", "ß": r"\ss{}"},
        **{"“": "``", "”": "''", "\u2018": "{`}", "\u2019": "'"},
        # The first would print as a closing quote, and the second turns a ! or ? upside down.
        **{'"': r"\texttt{\char34}", "`": r"\`{}"},
    }
)


def _text(value: object) -> str:
    shown = "".join(c if c.isprintable() else " " for c in str(value))
    # Two hyphens would print as a dash.
    escaped = shown.replace("--", "-\0-").translate(_ESCAPES).replace("\0", "{}")
    # pdflatex stops at most other characters than accented Latin letters.
    return "".join(
        c if unicodedata.normalize("NFD", c)[0].isascii() and ord(c) < 256 else f"(U+{ord(c):04X})"
        for c in escaped
    )


def _cells(column: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(column):
        # Figures of one magnitude line up. Others keep three significant digits each.
        alike = column.dropna().eq(0).all() or (
            column.max() < 100 and column[column != 0].min() >= 0.01
        )
        # A time or a percentage, which has its unit in its heading, gains nothing by decimals.
        alike = alike and not str(column.name).endswith(("(s)", "(ms)", "(%)"))
        column = column.map(("{:.3f}".format if alike else _significant), na_action="ignore")
    elif pd.api.types.is_integer_dtype(column):
        column = column.astype(object).map("{:,}".format, na_action="ignore")
    start = _RAGGED * _wraps(column)
    return ["--" if pd.isna(value) else start + _text(value) for value in column]


def _wraps(column: pd.Series) -> bool:
    return bool(column.dropna().astype(str).str.len().max() > _LONGEST_CELL)


def _significant(value: float) -> str:
    return np.format_float_positional(value, 3, unique=False, fractional=False).rstrip(".")


def _alignment(column: pd.Series) -> str:
    texts = column.dropna().astype(str)
    if pd.api.types.is_numeric_dtype(column) or texts.str.fullmatch(r"(> )?[\d,.]+( \w+)?").all():
        return "r"
    return r"p{0.4\linewidth}" if _wraps(column) else "l"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _needs(is_long: bool) -> str:
    return rf"% Needs \usepackage{{booktabs,{'longtable' if is_long else 'graphicx'}}}."


def _tabular(table: pd.DataFrame, is_long: bool, notice: str = "", caption: str = "") -> list[str]:
    """Only a long table holds its own caption."""
    environment, columns = "longtable" if is_long else "tabular", [table[name] for name in table]
    head = [r"\toprule", _row(map(_text, table.columns)), r"\midrule"]
    note = rf"\multicolumn{{{len(columns)}}}{{l}}{{\footnotesize {_text(notice)}}}"
    return [
        *[_SHRINK_TO_FIT] * (not is_long),
        rf"\begin{{{environment}}}{{{''.join(map(_alignment, columns))}}}",
        *[_row([caption]), *head, r"\endfirsthead"] * bool(caption),
        *head[:-1],
        head[-1] + r" \endhead" * is_long,
        *map(_row, zip(*map(_cells, columns), strict=True)),
        r"\bottomrule",
        *[_row([note])] * bool(notice),
        rf"\end{{{environment}}}" + "}" * (not is_long),
    ]


def as_latex(table: pd.DataFrame, comment: str, notice: str) -> str:
    """For a document that has its own table environment and caption."""
    is_long = len(table) > _MOST_ROWS_ON_A_PAGE
    lines = [f"% {' '.join(comment.split())}", _needs(is_long), *_tabular(table, is_long, notice)]
    return "\n".join([*lines, ""])


def _caption(label: str, title: str, caption: str) -> str:
    label = re.sub(r"[^A-Za-z0-9:_.-]", "-", label)
    return rf"\caption[{{{_text(title)}}}]{{{_text(caption)}}}\label{{{label}}}"


def _float(environment: str, is_wide: bool, body: Iterable[str]) -> list[str]:
    environment += "*" * is_wide
    return [rf"\begin{{{environment}}}[tp]", r"\centering", *body, rf"\end{{{environment}}}"]


def captioned_table(table: pd.DataFrame, name: str, title: str, caption: str) -> str:
    caption = _caption(f"tab:{name}", title, caption)
    # Such as the sizes of a study that has none.
    table = table[[each for each in table if table.empty or any(_cells(table[each]))]]
    lengths = (max(len(str(cell)) for cell in row) for row in table.to_numpy())
    is_long = sum(-(-each // _LONGEST_CELL) for each in lengths) > _MOST_ROWS_ON_A_PAGE
    if is_long:
        # A longtable is no float, and refuses a page of two columns.
        lines = [
            r"\csname if@twocolumn\endcsname\onecolumn\let\hwsweepcolumns\twocolumn",
            r"\else\let\hwsweepcolumns\relax\fi",
            r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\LTcapwidth}{\linewidth}",
            *_tabular(table, is_long, caption=caption),
            r"\endgroup\hwsweepcolumns",
        ]
    else:
        row = sum(2 + max(map(len, [str(each), *_cells(table[each])])) for each in table)
        body = [caption, r"\medskip\small", *_tabular(table, is_long)]
        lines = _float("table", row > _LONGEST_ROW_IN_COLUMN, body)
    return "\n".join([_needs(is_long), *lines, ""])


def captioned_figure(inches: float, name: str, title: str, caption: str) -> str:
    """It finds its PDF file beside itself, or else on the document's graphics path."""
    beside = rf"\CurrentFilePath/{name}.pdf"
    body = [
        r"\providecommand{\CurrentFilePath}{.}%",
        # The caption is set first, so that a tall figure can leave it room on the page.
        r"\ifdefined\hwsweepcaption\else\newsavebox\hwsweepcaption\fi",
        rf"\setbox\hwsweepcaption\vbox{{{_caption(f'fig:{name}', title, caption)}}}%",
        r"\edef\hwsweeproom{\the\dimexpr\textheight-\ht\hwsweepcaption-2\baselineskip}%",
        r"\resizebox{!}{\ifdim\height>\hwsweeproom\hwsweeproom\else\height\fi}{%",
        _SHRINK_TO_FIT,
        rf"\IfFileExists{{{beside}}}{{\includegraphics{{{beside}}}}}%",
        rf"  {{\includegraphics{{{name}.pdf}}}}}}}}",
        r"\par\unvbox\hwsweepcaption",
    ]
    needs = rf"% Needs \usepackage{{graphicx}}. Drawn {inches:.3g} in wide. It shrinks only to fit."
    return "\n".join([needs, *_float("figure", inches > _WIDEST_IN_COLUMN, body), ""])
