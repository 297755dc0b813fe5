"""Progress and warnings, on standard error and in a job's log."""

import logging
from pathlib import Path

from hwsweep.files import writing_to


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        return prefix + super().format(record)


def show_messages(log_file: Path | None = None) -> None:
    logger = logging.getLogger("hwsweep")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # A full disk is reported once, by whatever needed the space, and not for each lost line.
    logging.raiseExceptions = False
    logger.handlers = [logging.StreamHandler()]
    if log_file:
        with writing_to(log_file.parent):
            logger.addHandler(logging.FileHandler(log_file, encoding="utf-8"))
    for handler in logger.handlers:
        handler.setFormatter(_Formatter())
