"""Which encoders a learner's view of a table is made of, and how they are stored.

A view learns from the given rows alone. A row of weight 3 counts as three rows, and one of weight 0 as none.
"""

import numpy as np

from manyway.spec import Scale
from manyway.stored import Part
from manyway.tables.encode.compression import Compressor
from manyway.tables.encode.dates import DateWaves, fit_date_waves
from manyway.tables.encode.embedding import Embedding, fit_embedding
from manyway.tables.encode.encoder import Encoder
from manyway.tables.encode.numbers import ScaledNumbers, fit_scaled_numbers
from manyway.tables.encode.one_hot import OneHot, OneHots, fit_one_hots
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.encode.raw import (
    DateParts,
    LevelNumbers,
    RawNumbers,
    fit_date_parts,
    fit_level_numbers,
    fit_raw_numbers,
)
from manyway.tables.encode.scaling import Scaler
from manyway.tables.encode.text import TfIdf, Vocabulary, fit_tf_idf
from manyway.tables.encode.words_and_meaning import WordsAndMeaning
from manyway.tables.schema.features import Features
from manyway.tables.schema.words import EncoderId

PARTS = (
    Part("Preprocessor", Preprocessor, "scale encoders is_sparse dtype"),
    Part("ScaledNumbers", ScaledNumbers, "names scalers indicated gap_shares"),
    Part("Scaler", Scaler, "method start offsets scales fills means is_sparse dtype compressor"),
    Part("Compressor", Compressor, "positions medians spreads lows highs"),
    Part("OneHots", OneHots, "one_hots"),
    Part("OneHot", OneHot, "name names slots means"),
    Part("DateEncoder", DateWaves, "name first_day last_day offset scale has_time has_gaps means"),
    Part("TextEncoder", TfIdf, "name words pieces"),
    Part("RawNumbers", RawNumbers, "names is_sparse"),
    Part("LevelNumbers", LevelNumbers, "names slots"),
    Part("DateParts", DateParts, "name has_time"),
    Part("Vocabulary", Vocabulary, "terms idf"),
    Part("Embedding", Embedding, "name encoder centre scale"),
    Part("EncoderId", EncoderId, "name digest width"),
    Part("WordsAndMeaning", WordsAndMeaning, "words meaning"),
)

# One-hot features go into a sparse matrix if there are more than this, and nine in ten cells would be zero.
WIDEST_DENSE_ONE_HOT = 500


def fit_scaled_view(features: Features, scale: Scale, weights: np.ndarray) -> Preprocessor:
    """Finite features of like size, for learners that add up features or measure distances."""
    if not weights.all():
        features, weights = features.take(np.flatnonzero(weights)), weights[weights > 0]
    numbers, one_hots = fit_scaled_numbers(features, scale, weights), fit_one_hots(features, weights)
    encoders: list[Encoder] = [
        *(encoder for encoder in (numbers, one_hots) if encoder.columns),
        *(fit_date_waves(name, seconds, weights) for name, seconds in features.dates.items()),
        *(_fit_text(name, features, weights, with_pieces=True) for name in features.texts),
    ]
    n_columns = len(numbers.columns) + len(one_hots.columns)
    mostly_zeros = one_hots.width > max(WIDEST_DENSE_ONE_HOT, 10 * n_columns)
    return Preprocessor(
        scale=_resolved(scale, numbers.scalers),
        encoders=tuple(encoders),
        is_sparse=mostly_zeros or any(encoder.needs_sparse for encoder in encoders),
        dtype="float64" if any(scaler.dtype == "float64" for scaler in numbers.scalers) else "float32",
    )


def fit_raw_view(features: Features, scale: Scale, weights: np.ndarray) -> Preprocessor:
    """Numbers and gaps as they are and a number for each level, for learners that only compare values.

    It reads no label, and `scale` has no effect.
    """
    numbers, levels = fit_raw_numbers(features), fit_level_numbers(features)
    encoders: list[Encoder] = [
        *(encoder for encoder in (numbers, levels) if encoder.columns),
        *(fit_date_parts(name, seconds) for name, seconds in features.dates.items()),
        *(_fit_text(name, features, weights, with_pieces=False) for name in features.texts),
    ]
    return Preprocessor(scale, tuple(encoders), any(encoder.needs_sparse for encoder in encoders), "float64")


def _fit_text(name: str, features: Features, weights: np.ndarray, with_pieces: bool) -> Encoder:
    texts = features.texts[name]
    if features.text_encoder is None:
        return fit_tf_idf(name, texts, weights, with_pieces)
    meaning = fit_embedding(name, texts, weights, features.text_encoder)
    if features.text_method == "embedding":
        return meaning
    return WordsAndMeaning(fit_tf_idf(name, texts, weights, with_pieces), meaning)


def _resolved(scale: Scale, scalers: tuple[Scaler, ...]) -> Scale:
    """`auto` stays if no other scale would do the same."""
    if any(scaler.compressor for scaler in scalers):
        return scale
    methods = [scaler.method for scaler in scalers]
    if set(methods) == {"standard"}:
        return "standard"
    return "global" if methods == ["global"] else "unit_norm" if methods == ["unit_norm"] else scale
