from hwsweep.formats.source import InputFile


def refuse_if_known(source: InputFile) -> None:
    pass
