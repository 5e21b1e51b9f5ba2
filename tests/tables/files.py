"""Short ways from bytes to tables and features."""

import tempfile
from pathlib import Path

import numpy as np

from manyway.settings import Limits
from manyway.spec import Preprocess, ReadOptions
from manyway.tables.encode.views import fit_scaled_view
from manyway.tables.read import read_table
from manyway.tables.schema.selection import infer_schema


def read(content, filename="data.csv", max_bytes=10**7, expected=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = ReadOptions(**options)
        return read_table(
            path,
            reading,
            filename=filename,
            media_type=None,
            limits=Limits(max_upload_bytes=max_bytes),
            expected=expected,
        )


def schema_of(table, target="y", **preprocess):
    return infer_schema(table, [target], Preprocess(**preprocess))


def fitted(table, scale="auto", target="y"):
    """The schema, the preprocessor and the matrix that machines would see."""
    schema = schema_of(table, target)
    features = schema.read(table)
    preprocessor = fit_scaled_view(features, scale, np.ones(table.n_rows))
    return schema, preprocessor, preprocessor.transform(features)
