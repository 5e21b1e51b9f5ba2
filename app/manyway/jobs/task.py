"""What a worker does with a task: read the inputs, train, write the model."""

import gc
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from manyway.engine.warm_up import warm_up
from manyway.jobs.cluster import on_cluster
from manyway.model.file.archive import load_model, save_model
from manyway.spec import TrainSpec
from manyway.tables.rows import table_from_rows
from manyway.tables.store import load_table
from manyway.training.data.training_set import TrainingInputs
from manyway.training.executor import LocalExecutor
from manyway.training.train import train


def run_task(
    task: dict[str, Any], threads: Callable[[], int], progress: Callable[[float], None]
) -> dict[str, Any]:
    """Write the model to the task's `output`, and return what lists of models show of it."""
    paths = {role: Path(path) for role, path in task["inputs"].items()}
    inputs = TrainingInputs(
        TrainSpec.model_validate(task["spec"]),
        load_table(paths["dataset"]),
        load_table(paths["test_dataset"]) if "test_dataset" in paths else None,
        load_model(paths["warm_start"]) if "warm_start" in paths else None,
    )
    local = LocalExecutor(threads)
    with on_cluster(task["cluster"], local) if task["cluster"] else nullcontext(local) as executor:
        model = train(inputs, executor, progress)
    # The server made the file. Never creating it means that a dying worker cannot leave one behind.
    with Path(task["output"]).open("r+b") as file:
        save_model(model, file)
    return model.summary


def warm_up_training() -> None:
    """Pay for compilation and lazy imports now, so that the first job does not."""
    warm_up()
    rows: list[Any] = [[row % 3 + row / 7, "ab"[row % 2]] for row in range(30)]
    table = table_from_rows(rows, [row % 3 for row in range(30)])
    train(TrainingInputs(TrainSpec(), table), LocalExecutor(lambda: 1), lambda _: None)
    gc.freeze()
