"""Failures of the disk or the database, as errors that a user can act on."""

import errno

from sqlalchemy import exc

from manyway.errors import DiskFull, ManywayError, Unavailable

STORAGE_ERRORS = (OSError, exc.OperationalError, exc.InterfaceError, exc.TimeoutError)


def is_disk_full(error: Exception) -> bool:
    cause = getattr(error, "orig", error)
    return (
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or getattr(cause, "sqlite_errorname", None)
        in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
        or getattr(cause, "sqlstate", None) == "53100"
    )


def explain_fault(error: Exception) -> ManywayError:
    if is_disk_full(error):
        return DiskFull(
            "disk_full", "The server's disk is full. Nothing stored is harmed; free some room and try again."
        )
    return Unavailable(
        "storage_failed", "The server cannot use its disk or database just now. Its log says why."
    )
