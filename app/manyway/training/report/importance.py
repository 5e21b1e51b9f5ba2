"""The columns that move a model's answers most: their explanations, averaged over a sample of rows."""

import numpy as np
from scipy import sparse

from manyway.engine.linear.machines import LinearMachines
from manyway.model.contributions import departures, split_leads
from manyway.model.report import ColumnImportance
from manyway.model.scorers.pipeline import Classifier
from manyway.training.data.training_set import TrainingSet

MOST_COLUMNS = 20
FEWEST_ROWS, MOST_ROWS = 50, 500
# What the sample may hold, counting for each row its features, machines and support vectors.
MOST_CELLS, CELLS_PER_SPARSE_ROW = 200_000, 1000


def important_columns(
    classifier: Classifier, data: TrainingSet, threads: int, seed: int
) -> list[ColumnImportance]:
    preprocessor, n_rows = classifier.preprocessor, len(data.labels)
    rows = np.random.default_rng(seed).choice(
        n_rows, min(n_rows, _affordable_rows(classifier)), replace=False
    )
    matrix = preprocessor.transform(data.features.take(rows))
    if classifier.filter:
        # By how far each feature moves the filter's first layer.
        reach = np.linalg.norm(classifier.filter.layers[0].weights, axis=1)
        by_feature = sparse.csr_array(departures(matrix, preprocessor.baseline) * reach)
    else:
        contests = np.argsort(-classifier.scores(data.features.take(rows), threads), axis=1)[:, :2]
        by_feature = split_leads(classifier, matrix, contests, threads).contributions
    columns = preprocessor.columns
    by_column = sparse.csr_array(
        (by_feature.data, preprocessor.column_of_feature[by_feature.indices], by_feature.indptr),
        shape=(len(rows), len(columns)),
    )
    by_column.sum_duplicates()
    sizes = np.bincount(by_column.indices, np.abs(by_column.data), len(columns))
    largest = np.argsort(-sizes, kind="stable")[:MOST_COLUMNS]
    total = sizes.sum()
    return [
        ColumnImportance(column=columns[position], importance=sizes[position] / total)
        for position in largest[sizes[largest] > 0]
    ]


def _affordable_rows(classifier: Classifier) -> int:
    machines, preprocessor = classifier.machines, classifier.preprocessor
    cells = len(machines.intercepts) + (
        CELLS_PER_SPARSE_ROW if preprocessor.is_sparse else preprocessor.n_features
    )
    if not isinstance(machines, LinearMachines):
        cells += machines.support.shape[0]
    return int(np.clip(MOST_CELLS // cells, FEWEST_ROWS, MOST_ROWS))
