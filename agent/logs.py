"""One line per event: with a time on a terminal, and with a priority for journald."""

import logging
import os
import sys

from agent.console import printable

_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_OUR_PACKAGES = ("agent", "controller", "models", "radio_backends")


class _Lines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(sys.stderr.fileno())
        self._to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def formatMessage(self, record: logging.LogRecord) -> str:
        text = printable(record.message)
        if self._to_journal:
            return f"<{_SYSLOG_PRIORITY.get(record.levelno, 3)}>{text}"
        return f"{self.formatTime(record, '%H:%M:%S')} {text}"


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)
