"""Logs as JSON lines. An exception's message is left out, since it can quote a user's cells."""

import logging
import traceback
from datetime import UTC, datetime

import orjson

_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _USUAL_FIELDS},
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = type(error).__qualname__
            # These speak of files and connections only.
            if isinstance(error, OSError) or type(error).__name__ == "OperationalError":
                entry["cause"] = str(getattr(error, "orig", error))
            frames = traceback.extract_tb(error.__traceback__)
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return orjson.dumps(entry, default=str).decode()


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("manyway", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
