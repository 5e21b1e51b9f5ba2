"""The classes of this package that a model file holds."""

from manyway.tables.columns import CategoryColumn, MatrixColumn, NumberColumn, TextColumn
from manyway.tables.date_features import DateEncoder
from manyway.tables.dates import DateColumn
from manyway.tables.one_hot import OneHot
from manyway.tables.preprocess import Preprocessor
from manyway.tables.scaling import Scaler
from manyway.tables.schema import InputColumn, Schema
from manyway.tables.tfidf import TextEncoder, Vocabulary

STORED_PARTS = (
    *(Schema, InputColumn, NumberColumn, MatrixColumn, CategoryColumn, DateColumn, TextColumn),
    *(Preprocessor, Scaler, OneHot, DateEncoder, TextEncoder, Vocabulary),
)
