"""Text that a spreadsheet would run as a formula gets an apostrophe before it in our CSV files."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that begins with apostrophes gets one more too, so that removing one always undoes this.
_RISKY = r"'*(?:\s*[=+\-@]|[\t\r\n])"


def kept_as_text(table: pa.Table) -> pa.Table:
    return _replaced(table, f"^({_RISKY})", r"'\1")


def as_written(table: pa.Table) -> pa.Table:
    """Undoes `kept_as_text`."""
    return _replaced(table, f"^'({_RISKY})", r"\1")


def _replaced(table: pa.Table, pattern: str, replacement: str) -> pa.Table:
    for position, field in enumerate(table.schema):
        if pa.types.is_string(field.type) or pa.types.is_large_string(field.type):
            distinct = pc.unique(table[position])
            if pc.any(pc.match_substring_regex(distinct, pattern)).as_py():
                changed = pc.replace_substring_regex(table[position], pattern, replacement)
                table = table.set_column(position, field, changed)
    return table
