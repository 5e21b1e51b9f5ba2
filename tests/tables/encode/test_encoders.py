"""What number, category and text columns become."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize

from manyway.spec import Preprocess
from manyway.tables.encode.views import fit_scaled_view
from manyway.tables.rows import table_from_rows
from manyway.tables.schema.selection import infer_schema
from manyway.tables.schema.words import Tokenizer
from manyway.tables.table import Table
from tests.tables.files import fitted


def encoder_of(cells, kind, weight=1.0):
    """The preprocessor of one column, and a function from its cells to dense features."""
    table = table_from_rows([{"c": cell} for cell in cells], None)
    schema = infer_schema(table, [], Preprocess(types={"c": kind}))
    preprocessor = fit_scaled_view(schema.read(table), "auto", np.full(len(cells), weight))

    def encode(cells):
        matrix = preprocessor.transform(schema.read_rows([{"c": cell} for cell in cells]))
        return matrix.toarray() if sparse.issparse(matrix) else matrix

    return preprocessor, encode


def sentences(count, seed):
    rng = np.random.default_rng(seed)
    words = ["card", "lost", "my", "transfer", "fee", "top", "up", "refund", "where", "pending", f"new{seed}"]
    return [" ".join(rng.choice(words, rng.integers(2, 9))) for _ in range(count)]


def test_many_columns_in_their_own_units_are_standardised():
    values = np.random.default_rng(0).uniform(size=(200, 20)) * np.geomspace(0.01, 1e5, 20)
    _, preprocessor, matrix = fitted(Table({"X": values}))
    assert preprocessor.scale == "standard"
    np.testing.assert_allclose(matrix, StandardScaler().fit_transform(values), atol=1e-5)


def test_sparse_counts_get_tf_idf_and_other_sparse_values_unit_rows():
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.05, (80, 300)).astype(float))
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    np.testing.assert_allclose(fitted(Table({"X": counts}))[2].toarray(), expected.toarray(), atol=1e-6)
    shares = fitted(Table({"X": counts * 0.3}))[2]
    np.testing.assert_allclose(shares.toarray(), normalize(counts).toarray(), atol=1e-6)


def test_a_well_filled_sparse_matrix_is_scaled_as_a_dense_one():
    values = np.random.default_rng(0).normal(size=(50, 4))
    matrix = fitted(Table({"X": sparse.csr_array(values)}))[2]
    np.testing.assert_allclose(matrix, StandardScaler().fit_transform(values), atol=1e-5)


def test_gaps_are_filled_and_marked_as_by_scikit_learn():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4))
    values[:, 1::2][rng.uniform(size=(60, 2)) < 0.2] = np.nan
    expected = SimpleImputer(add_indicator=True).fit_transform(values)
    np.testing.assert_allclose(fitted(Table({"X": values}), "none")[2], expected, atol=1e-6)


def test_a_gap_first_met_in_prediction_becomes_the_mean():
    assert encoder_of([1, 2, 6], "number")[1]([None, 3]).tolist() == [[0], [0]]


def test_few_levels_each_get_a_feature_and_an_unseen_one_none():
    cells, later = ["red"] * 5 + ["green", "blue"], ["blue", "green", "red", "pink"]
    oracle = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(np.c_[cells])
    assert encoder_of(cells, "category")[1](later).tolist() == oracle.transform(np.c_[later]).tolist()


@pytest.mark.parametrize("weight", [1.0, 0.001])
def test_rare_levels_of_a_varied_column_are_pooled_with_unseen_ones(weight):
    cells = [f"k{level:02}" for level in range(30) for _ in range(level % 5 + 1)]
    later = [*sorted(set(cells)), "new"]
    oracle = OneHotEncoder(min_frequency=3, handle_unknown="infrequent_if_exist", sparse_output=False)
    preprocessor, encode = encoder_of(cells, "category", weight)
    assert encode(later).tolist() == oracle.fit(np.c_[cells]).transform(np.c_[later]).tolist()
    assert preprocessor.feature_names()[-1] == "c is rare"


def test_a_missing_category_is_a_level():
    preprocessor, encode = encoder_of(["a", None, "b"], "category")
    assert preprocessor.feature_names() == ["c is missing", "c=a", "c=b"]
    assert encode([None, "", "NA"]).tolist() == [[1, 0, 0]] * 3


@pytest.mark.parametrize("n_rows", [1, 40])
def test_text_is_scikit_learns_word_and_character_tf_idf(n_rows):
    cells, later = sentences(60, 0), sentences(n_rows, 1)
    oracles = [
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 5), analyzer="char_wb"),
    ]
    expected = sparse.hstack([oracle.fit(cells).transform(later) for oracle in oracles]).toarray()
    np.testing.assert_allclose(encoder_of(cells, "text")[1](later), expected, atol=1e-6)


@pytest.mark.parametrize("copies", [1, 20])
def test_an_empty_or_unknown_text_has_no_features(copies):
    assert not encoder_of(sentences(30, 0), "text")[1]([None, "", "жук"] * copies).any()


def test_words_are_found_in_any_script():
    assert Tokenizer().words("Straße, ＡＢ 5€? 東京 हिन्दी") == [
        "strasse",
        "ab",
        "5",
        "€",
        "?",
        "東",
        "京",
        "हिन्दी",
    ]
