"""Values from outside a file: those of its name, and fixed parameters."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.source import InputFile
from hwsweep.store.schema import PARAM
from hwsweep.study.imports import LABELS

Names = dict[str, str | None]


class Given:
    """They replace what a file says, except where that would merge what it keeps apart."""

    def __init__(self) -> None:
        # The pattern's platforms, regions and sizes that are put before the files' own.
        self._joined: dict[str, set[object]] = defaultdict(set)
        self._parameters: dict[tuple[str, str], set[object]] = defaultdict(set)

    def survey(self, source: InputFile, tables: Iterable[pa.Table]) -> None:
        """Of every file before any is named, so that a region has one name in all of them."""
        rows: list[Names] = []
        for table in tables:
            labels = [role for role in LABELS if role in table.column_names]
            if not source.captured.keys() & labels:
                return
            rows += table.select(labels).group_by(labels).aggregate([]).to_pylist()
        for role in source.captured.keys() & LABELS:
            own = defaultdict(set)
            for row in rows:
                # Two kernels stay apart whatever their sizes are called.
                own[row.get("region") if role == "size" else None].add(row.get(role) or None)
            for region, names in own.items():
                if len(names) > 1:
                    self._joined[role].add(_scope(source, role, region))

    def added(self, source: InputFile, table: pa.Table) -> pa.Table:
        if not (source.captured or source.options.parameters):
            return table
        columns = dict(zip(table.column_names, table, strict=True))
        for role in LABELS:
            if role in source.captured:
                columns[role] = self._label(source, table, role)
        for name, value in source.options.parameters.items():
            for own in [each for each in columns if each.lower() == (PARAM + name).lower()]:
                self._check(source, name, value, columns.pop(own))
            columns[PARAM + name] = pa.repeat(value, len(table))
        return pa.table(columns)

    def _label(self, source: InputFile, table: pa.Table, role: str) -> pa.Array:
        name = str(source.captured[role])
        plain = pa.repeat(name, len(table))
        if role not in table.column_names or not self._joined[role]:
            return plain
        by_region = role == "size" and "region" in table.column_names
        regions = table["region"] if by_region else pa.repeat("", len(table))
        regions = regions.fill_null("")
        joined = [
            region
            for region in pc.unique(regions).to_pylist()
            if _scope(source, role, region) in self._joined[role]
        ]
        is_named = pc.not_equal(table[role].fill_null(""), "")
        joins = pc.and_(pc.is_in(regions, pa.array(joined, pa.string())), is_named)
        if pc.any(joins).as_py():
            source.note(f"the {role}s that it names stay apart, as '{name}/NAME'")
        return pc.if_else(joins, pc.binary_join_element_wise(name, table[role], "/"), plain)

    def _check(self, source: InputFile, name: str, value: object, own: pa.ChunkedArray) -> None:
        values = self._parameters[source.name, name]
        values.update(pc.unique(own).drop_null().to_pylist())
        if len(values) > 1:
            some = " and ".join(sorted(map(str, values))[:2])
            giver = f"{{{name}}}" if name in source.captured else f"--param {name}={value}"
            raise source.error(
                f"it has several values of '{name}', such as {some}, which {giver} would merge. "
                "Leave that out, or give it another name."
            )
        for stated in values:
            if stated != value and str(stated) != str(value):
                source.note(f"{name} is {value} as given, in place of the file's {stated}")


def _scope(source: InputFile, role: str, region: str | None) -> object:
    """All the sizes of a region are named in one way."""
    return (
        (source.captured.get("region"), region or "") if role == "size" else source.captured[role]
    )
