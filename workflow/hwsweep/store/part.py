"""One Parquet file of the store, named by its content so that damage shows."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hwsweep.errors import HwsweepError
from hwsweep.files import write_bytes
from hwsweep.store.coverage import Coverage
from hwsweep.store.provenance import FORMAT_VERSION, ActiveIdentity, CollectorRecord
from hwsweep.store.schema import COLLECTOR, COUNTER, NODE_SHARING, PARAMETERS
from hwsweep.store.versioned import check_format

_FOOTER_KEY = b"hwsweep"
_NEVER_SUMMARISED = (
    *("platform", "region", "identity", "node", NODE_SHARING),
    *("chosen_by", "error", "cpus"),
)
_FEW_VALUES = (
    "size",
    "group",
    "status",
    "counter_source",
    "dimensions",
    COLLECTOR,
    *PARAMETERS[1:3],
)
_NAME = re.compile(r"part-([0-9a-f]{32})\.parquet")


class DamagedPart(HwsweepError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(
            f"{path} is damaged ({reason}). `hwsweep run` sets it aside and measures its rows "
            "again; if you have a sound copy, restore that first."
        )
        self.path = path
        self.reason = reason


@dataclass
class Footer:
    pin: ActiveIdentity
    coverage: Coverage
    sittings: list[CollectorRecord] = field(default_factory=list)
    # Empty, or the request to measure the shard again that began its measurement.
    series: str = ""
    # The earlier sittings that its collector went on from, each as far as these seconds.
    history: dict[str, float] = field(default_factory=dict)

    @property
    def seen(self) -> dict[str, float]:
        """The history, with its own sittings."""
        own = {each.id: max(each.seconds, self.history.get(each.id, 0)) for each in self.sittings}
        return self.history | own


@dataclass(frozen=True)
class Part:
    path: Path
    rows: int
    data_bytes: int
    footer: Footer

    @property
    def started(self) -> str:
        """When the last collector that added to it began."""
        return max((sitting.started for sitting in self.footer.sittings), default="")


def encode_part(table: pa.Table, footer: Footer) -> bytes:
    described = {
        "format_version": FORMAT_VERSION,
        "pin": footer.pin.model_dump(mode="json"),
        "sittings": [sitting.model_dump(mode="json") for sitting in footer.sittings],
        "coverage": footer.coverage.to_json(),
        "series": footer.series,
        "history": dict(sorted(footer.history.items())),
    }
    measured = [
        name for name in table.column_names if name.startswith(COUNTER) or name == "busiest_cycles"
    ]
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema.remove_metadata(),
        compression="zstd",
        use_dictionary=[name for name in table.column_names if name not in [*measured, "time_s"]],
        use_byte_stream_split=measured,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_FOOTER_KEY: json.dumps(described, separators=(",", ":"))})
    return bytes(sink.getvalue())


def write_part(folder: Path, table: pa.Table, footer: Footer) -> Path:
    content = encode_part(table, footer)
    path = folder / f"part-{_hash(content)}.parquet"
    write_bytes(path, content)
    return path


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def open_part(path: Path) -> Part:
    """Reads the footer alone."""
    # Opened apart from parsing: a file that may not be read is not a damaged one.
    with path.open("rb") as file:
        try:
            metadata = pq.read_metadata(file)
            described = json.loads((metadata.metadata or {})[_FOOTER_KEY])
            version = int(described["format_version"])
            if version > FORMAT_VERSION:
                verified_bytes(path)
            check_format(path, version)
            footer = Footer(
                ActiveIdentity.model_validate(described["pin"]),
                Coverage.from_json(described["coverage"]),
                [CollectorRecord.model_validate(each) for each in described["sittings"]],
                described.get("series", ""),
                described.get("history", {}),
            )
        except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise DamagedPart(path, "its footer cannot be read") from error
        data_bytes = file.seek(0, 2) - metadata.serialized_size
    return Part(path, metadata.num_rows, data_bytes, footer)


def verified_bytes(path: Path) -> bytes:
    content = path.read_bytes()
    named = _NAME.fullmatch(path.name)
    if named and named[1] != _hash(content):
        raise DamagedPart(path, "its content does not match its name")
    return content


def read_rows(path: Path, lean: bool = False) -> pa.Table:
    """`lean` is for summaries: without the texts that they never use, and the rest encoded."""
    without, encoded = (_NEVER_SUMMARISED, _FEW_VALUES) if lean else ((), ())
    source = pa.BufferReader(verified_bytes(path))
    try:
        names = [name for name in pq.read_schema(source).names if name not in without]
        encoded_names = [name for name in names if name in encoded]
        file = pq.ParquetFile(
            source, page_checksum_verification=True, read_dictionary=encoded_names
        )
        table = file.read(names)
    except (OSError, pa.ArrowException) as error:
        raise DamagedPart(path, "its rows cannot be read") from error
    return table.replace_schema_metadata()
