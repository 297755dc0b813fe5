from collections.abc import Iterator

import pyarrow as pa

from hwsweep.formats.source import InputFile

NAME = "Nsight Systems"


def recognises(source: InputFile) -> bool:
    return False


def read(source: InputFile) -> Iterator[pa.Table]:
    raise NotImplementedError
