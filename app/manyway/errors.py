"""The one family of errors that users see."""


class ManywayError(Exception):
    """A refusal with a stable `code` and a `detail` sentence naming the cause and the way out."""

    status = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class InvalidInput(ManywayError):
    status = 422


class Unauthorized(ManywayError):
    status = 401


class NotFound(ManywayError):
    status = 404


class Conflict(ManywayError):
    status = 409


class TooLarge(ManywayError):
    status = 413


class Forbidden(ManywayError):
    status = 403


class Busy(ManywayError):
    status = 429


class Unavailable(ManywayError):
    status = 503


class DiskFull(ManywayError):
    status = 507


def not_exportable(cause: str, way_out: str) -> InvalidInput:
    return InvalidInput("not_exportable", f"{cause}; {way_out}, or export the model in its own format.")
