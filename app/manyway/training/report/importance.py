"""The columns that move a model's answers most: their explanations, averaged over a sample of rows."""

import numpy as np
from scipy import sparse

from manyway.model.learners.family import departures
from manyway.model.report import ColumnImportance
from manyway.model.scorers.scorer import Scorer
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.schema.features import Features

MOST_COLUMNS = 20
# The sample is as large as MOST_CELLS numbers allow, which takes milliseconds, but within these bounds.
FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 50, 500, 200_000


def important_columns(scorer: Scorer, features: Features, threads: int, seed: int) -> list[ColumnImportance]:
    n_rows = min(features.n_rows, int(np.clip(MOST_CELLS // scorer.cells_to_explain, FEWEST_ROWS, MOST_ROWS)))
    sample = features.take(np.random.default_rng(seed).choice(features.n_rows, n_rows, replace=False))
    parts = _contributions(scorer, sample, threads)
    # A number column with levels beside it stands twice.
    position_of = {name: at for at, name in enumerate(dict.fromkeys(parts[0][0].columns))}
    columns, positions = list(position_of), np.array([position_of[name] for name in parts[0][0].columns])
    by_column = sparse.csr_array((n_rows, len(columns)))
    for preprocessor, by_feature in parts:
        entries = (
            by_feature.data,
            positions[preprocessor.column_of_feature[by_feature.indices]],
            by_feature.indptr,
        )
        by_column += sparse.csr_array(entries, shape=by_column.shape)
    by_column.sum_duplicates()
    sizes = np.bincount(by_column.indices, np.abs(by_column.data), len(columns))
    largest, total = np.argsort(-sizes, kind="stable")[:MOST_COLUMNS], sizes.sum()
    return [
        ColumnImportance(column=columns[position], importance=sizes[position] / total)
        for position in largest[sizes[largest] > 0]
    ]


def _contributions(
    scorer: Scorer, rows: Features, threads: int
) -> list[tuple[Preprocessor, sparse.csr_array]]:
    """Behind a privacy filter, they are how far each feature moves the filter's first layer."""
    if (view := scorer.filtered_view) and view.filter:
        moves = departures(view.preprocessor.transform(rows), view.preprocessor.baseline)
        reach = np.linalg.norm(view.filter.layers[0].weights, axis=1)
        return [(view.preprocessor, sparse.csr_array(moves * reach))]
    contests = np.argsort(-scorer.scores(rows, threads), axis=1, kind="stable")[:, :2]
    return [(part.preprocessor, part.contributions) for part in scorer.attribute(rows, contests, threads)]
