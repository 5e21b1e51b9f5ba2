"""What every reader is given."""

from dataclasses import dataclass

from manyway.errors import InvalidInput, TooLarge
from manyway.spec import ReadOptions
from manyway.tables.schema import Schema


@dataclass(frozen=True)
class Source:
    data: bytes
    options: ReadOptions
    max_bytes: int
    expected: Schema | None

    def text(self) -> str:
        encoding = self.options.encoding or "utf-8"
        try:
            return self.data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise InvalidInput(
                "wrong_encoding",
                f"The file is not {encoding} text. Set the `encoding` option, for example to cp1252 or "
                "utf-16, or the `format` option if it is not a text file.",
            ) from None
        except (LookupError, ValueError):
            raise InvalidInput(
                "unknown_encoding", f"`encoding` {encoding!r} is unknown; try utf-8, cp1252 or utf-16."
            ) from None


def too_large(max_bytes: int) -> TooLarge:
    return TooLarge("too_large", f"Unpacked, the file is over the limit of {max_bytes:,} bytes; send less.")
