"""The classes of this package that a model file holds."""

from manyway.tables.columns import CategoryColumn, MatrixColumn, NumberColumn
from manyway.tables.one_hot import OneHot
from manyway.tables.preprocess import Preprocessor
from manyway.tables.schema import InputColumn, Schema

STORED_PARTS = (Schema, InputColumn, NumberColumn, MatrixColumn, CategoryColumn, Preprocessor, OneHot)
