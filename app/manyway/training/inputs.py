"""What a training job starts from."""

from dataclasses import dataclass

from manyway.model.model import Model
from manyway.spec import TrainSpec
from manyway.tables.table import Table


@dataclass(frozen=True)
class TrainingInputs:
    """A spec, with the datasets and the model that it names already loaded."""

    spec: TrainSpec
    table: Table
    test_table: Table | None = None
    warm_start: Model | None = None
