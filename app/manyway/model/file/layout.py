"""All the parts that a model file can name. Encoders and families of learners declare their own."""

from manyway.engine.codes.decoders import Decoder
from manyway.engine.privacy.filter import Cells, Filter
from manyway.model.calibrator import Calibrator, Curve, Cutoffs
from manyway.model.learners.registry import FAMILIES
from manyway.model.model import Model
from manyway.model.report import Report
from manyway.model.scorers.blend import BlendScorer
from manyway.model.scorers.pipeline import Pipeline
from manyway.model.scorers.view import View
from manyway.spec import TrainSpec
from manyway.stored import Part
from manyway.tables.encode import views
from manyway.tables.notation import Notation
from manyway.tables.schema.columns import CategoryColumn, MatrixColumn, TextColumn
from manyway.tables.schema.dates import DateColumn
from manyway.tables.schema.numbers import NumberColumn
from manyway.tables.schema.schema import InputColumn, Schema
from manyway.tables.schema.words import Tokenizer

PARTS = (
    Part("Model", Model, "classes schema scorer calibrator training_hashes spec report"),
    Part("TrainSpec", TrainSpec),
    Part("Report", Report),
    Part("Calibrator", Calibrator, "curve cutoffs"),
    Part("Curve", Curve, "leads log_odds trailing_slope"),
    Part("Cutoffs", Cutoffs, "n_rows ranks probabilities"),
    Part("Schema", Schema, "table_names inputs numbers categories dates texts notation"),
    Part("Notation", Notation, "decimal declared_missing missing no_number first_short_year"),
    Part("InputColumn", InputColumn, "name type width left_out"),
    Part("NumberColumn", NumberColumn, "name units decimal words odd_values"),
    Part("MatrixColumn", MatrixColumn, "name width"),
    Part("CategoryColumn", CategoryColumn, "name levels matches_loosely"),
    Part("DateColumn", DateColumn, "name order unit odd_cells"),
    Part("TextColumn", TextColumn, "name tokenizer"),
    Part("Tokenizer", Tokenizer, "piece_sizes longest_word lone_scripts lone_categories lone_characters"),
    *views.PARTS,
    *(part for family in FAMILIES for part in family.parts),
    Part("Pipeline", Pipeline, "view machines decoder"),
    Part("Blend", BlendScorer, "members weights"),
    Part("View", View, "preprocessor filter"),
    Part("Decoder", Decoder, "name codebook log_odds platt class_sizes reliabilities"),
    Part("Filter", Filter, "layers cells"),
    Part("Cells", Cells, "head cuts values"),
)
