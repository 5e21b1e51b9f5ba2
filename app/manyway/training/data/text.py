"""How a job reads its text columns: `preprocess.text`, resolved against MANYWAY_TEXT_ENCODER."""

from dataclasses import replace

import numpy as np

from manyway.errors import InvalidInput
from manyway.settings import text_encoder_source
from manyway.spec import TextMethod
from manyway.tables.schema.features import Features
from manyway.tables.sentences.configured import configured_encoder


def with_text_method(features: Features, asked: TextMethod) -> Features:
    """Nothing is embedded yet. A table without text never loads the encoder."""
    if asked in ("embedding", "both") and text_encoder_source() is None:
        raise InvalidInput(
            "no_text_encoder",
            f"`preprocess.text` is `{asked}`, which needs a sentence encoder, and MANYWAY_TEXT_ENCODER is "
            "not set; set it to a folder or a Hugging Face model id, or choose `tfidf`.",
        )
    encoder = configured_encoder() if features.texts and asked != "tfidf" else None
    usual: TextMethod = "both" if encoder else "tfidf"
    method = usual if asked == "auto" else asked
    return replace(features, text_method=method, text_encoder=encoder.id if encoder else None)


def embedding_memory(features: Features) -> int:
    """In bytes: each column's distinct embeddings, and its block of the matrix twice."""
    if features.text_encoder is None:
        return 0
    counts = (len(np.unique(texts.rows)) + 2 * features.n_rows for texts in features.texts.values())
    return 4 * features.text_encoder.width * sum(counts)
