from collections.abc import Iterator

import pyarrow as pa

from hwsweep.formats.source import Source
from hwsweep.study.imports import ReadOptions

NAME = "papi_hl"


def recognises(source: Source) -> bool:
    return False


def read(source: Source, options: ReadOptions) -> Iterator[pa.Table]:
    raise NotImplementedError
