"""Progress and warnings, on standard error and in a job's log."""

import logging
from pathlib import Path

from hwsweep.files import writing_to

# Snakemake's further ways of saying that a job failed.
_REPEATED = (
    "RuleException",
    "Exiting because a job",
    "Shutting down",
    "At least one job did not",
    "WorkflowError:\nAt least one job did not",
)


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


class _SnakemakeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if getattr(record, "event", None) == "job_error":
            logs = ", ".join(getattr(record, "log", ()))
            return f"A {getattr(record, 'rule_name', '')} job failed. Its log is {logs}."
        return record.getMessage()


def shorten_snakemake_messages() -> None:
    """Jobs show their own progress and errors, so keep Snakemake's account to its log file.

    Its --quiet would hide its own errors too, and empty that file.
    """
    for handler in logging.getLogger("snakemake.logging").handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.setLevel(logging.WARNING)
            handler.setFormatter(_SnakemakeFormatter())
            handler.addFilter(lambda record: not record.getMessage().startswith(_REPEATED))
