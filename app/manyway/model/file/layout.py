"""What a model file calls each part and its fields. These names are the format, whatever the code calls them.

Renaming a class or an attribute changes only its entry here, as in `stored_name=attribute`. Any change to the
stored names, or to the fields of the spec and the report, needs a step in `upgrade.py`.
"""

from manyway.engine.codes.decoders import Decoder
from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.privacy.filter import Cells, Filter
from manyway.model.calibrator import Calibrator, Curve, Cutoffs
from manyway.model.file.codec import Part
from manyway.model.model import Model
from manyway.model.report import Report
from manyway.model.scorers.pipeline import Classifier
from manyway.spec import TrainSpec
from manyway.tables.encode.dates import DateEncoder
from manyway.tables.encode.one_hot import OneHot
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.encode.scaling import Scaler
from manyway.tables.encode.text import TextEncoder, Vocabulary
from manyway.tables.notation import Notation
from manyway.tables.schema.columns import CategoryColumn, MatrixColumn, NumberColumn, TextColumn
from manyway.tables.schema.dates import DateColumn
from manyway.tables.schema.schema import InputColumn, Schema
from manyway.tables.schema.words import Tokenizer

PARTS = (
    Part("Model", Model, "classes schema classifier calibrator training_hashes spec report"),
    Part("TrainSpec", TrainSpec),
    Part("Report", Report),
    Part("Calibrator", Calibrator, "curve cutoffs"),
    Part("Curve", Curve, "leads log_odds trailing_slope"),
    Part("Cutoffs", Cutoffs, "n_rows ranks probabilities"),
    Part("Schema", Schema, "table_names inputs numbers categories dates texts notation"),
    Part("Notation", Notation, "decimal declared_missing missing no_number first_short_year"),
    Part("InputColumn", InputColumn, "name type width left_out"),
    Part("NumberColumn", NumberColumn, "name"),
    Part("MatrixColumn", MatrixColumn, "name width"),
    Part("CategoryColumn", CategoryColumn, "name levels"),
    Part("DateColumn", DateColumn, "name order"),
    Part("TextColumn", TextColumn, "name tokenizer"),
    Part("Tokenizer", Tokenizer, "piece_sizes longest_word lone_scripts lone_categories lone_characters"),
    Part("Classifier", Classifier, "preprocessor machines decoder filter"),
    Part(
        "Preprocessor",
        Preprocessor,
        "scale number_names scalers indicated gap_shares one_hots dates texts is_sparse dtype",
    ),
    Part("Scaler", Scaler, "method start offsets scales fills means is_sparse dtype"),
    Part("OneHot", OneHot, "name names slots means"),
    Part("DateEncoder", DateEncoder, "name first_day last_day offset scale has_time has_gaps means"),
    Part("TextEncoder", TextEncoder, "name words pieces"),
    Part("Vocabulary", Vocabulary, "terms idf"),
    Part("LinearMachines", LinearMachines, "weights intercepts"),
    Part("KernelMachines", KernelMachines, "kernel centre support coefficients intercepts"),
    Part("Kernel", Kernel, "name gamma degree coef0"),
    Part("Decoder", Decoder, "name codebook log_odds platt class_sizes reliabilities"),
    Part("Filter", Filter, "layers cells"),
    Part("Cells", Cells, "head cuts values"),
)
