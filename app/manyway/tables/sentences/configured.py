"""The encoder that MANYWAY_TEXT_ENCODER names, loaded when first needed."""

from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from manyway.errors import InvalidInput, ManywayError, Unavailable
from manyway.extras import require_extra
from manyway.settings import text_encoder_source
from manyway.tables.schema.words import EncoderId
from manyway.tables.sentences.files import find_folder

if TYPE_CHECKING:
    from manyway.tables.sentences.runtime import SentenceEncoder

_loading = Lock()


def configured_encoder() -> "SentenceEncoder | None":
    if (source := text_encoder_source()) is None:
        return None
    with _loading:
        return _load(source)


def encoder_for(needed: EncoderId) -> "SentenceEncoder":
    encoder = configured_encoder()
    if encoder and (encoder.id.digest, encoder.id.width) == (needed.digest, needed.width):
        return encoder
    raise InvalidInput(
        "text_encoder_mismatch" if encoder else "no_text_encoder",
        f"This model reads text with the encoder {needed}, and MANYWAY_TEXT_ENCODER "
        f"{f'names {encoder.id}' if encoder else 'is not set'}; set it to that encoder, or train again.",
    )


@lru_cache(maxsize=1)
def _load(source: str) -> "SentenceEncoder":
    for module in ("onnxruntime", "tokenizers"):
        require_extra("text", module)
    from manyway.tables.sentences.runtime import SentenceEncoder

    try:
        folder = find_folder(source)
        # A model travels, so it holds no path of this host.
        return SentenceEncoder(
            folder.resolve().name if folder == Path(source).expanduser() else source, folder
        )
    except ManywayError:
        raise
    except Exception as error:  # The three libraries share no narrower class.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise Unavailable(
            "text_encoder_failed",
            f"The encoder in MANYWAY_TEXT_ENCODER cannot be loaded ({cause}); name a folder or a Hugging "
            "Face model that has an ONNX file, or train with `preprocess.text` set to `tfidf`.",
        ) from error
