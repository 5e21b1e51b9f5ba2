"""The embeddings of a column's texts. Each is worked out once, and kept with the column's corpus."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from manyway.tables.schema.words import EncoderId, Texts
from manyway.tables.sentences.configured import encoder_for

_TEXTS_PER_STEP = 128  # between reports of progress, which may end the job or change its threads


def embed_columns(
    columns: Collection[Texts],
    needed: EncoderId,
    threads: Callable[[], int] = lambda: 1,
    progress: Callable[[float], None] = lambda _: None,
) -> None:
    """Blank texts, and those embedded before, need no encoder."""
    known: dict[str, np.ndarray] = {}
    wanted = [(texts.corpus.embeddings.setdefault(needed.digest, {}), _distinct(texts)) for texts in columns]
    absent = (text for kept, texts in wanted for text in texts if text not in kept)
    missing = list(dict.fromkeys(absent))
    if missing:
        embed = encoder_for(needed).embed
        for start in range(0, len(missing), _TEXTS_PER_STEP):
            step = missing[start : start + _TEXTS_PER_STEP]
            known.update(zip(step, _map(embed, step, threads()), strict=True))
            progress((start + len(step)) / len(missing))
    for kept, texts in wanted:
        kept.update({text: known[text] for text in texts if text not in kept})


def vectors_of(texts: Texts, needed: EncoderId) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose text is not blank, and a new (len(rows), width) array of their embeddings."""
    embed_columns([texts], needed)
    kept = texts.corpus.embeddings[needed.digest]
    cells = list(map(texts.corpus.texts.__getitem__, texts.rows.tolist()))
    rows = np.flatnonzero([cell in kept for cell in cells])
    return rows, np.array([kept[cells[row]] for row in rows], np.float32).reshape(-1, needed.width)


def _distinct(texts: Texts) -> list[str]:
    return list(filter(str.strip, map(texts.corpus.texts.__getitem__, np.unique(texts.rows).tolist())))


def _map(embed: Callable[[str], np.ndarray], texts: list[str], threads: int) -> list[np.ndarray]:
    if min(threads, len(texts)) == 1:
        return list(map(embed, texts))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(embed, texts))
