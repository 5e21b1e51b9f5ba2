import pytest

from manyway.tables.schema.labels import read_labels
from tests.tables.files import read


@pytest.mark.parametrize(
    ("filename", "target", "n_rows", "n_classes"),
    [
        ("Dry_Bean_Dataset.xlsx", "Class", 13_611, 7),
        ("hypothyroid.arff", "Class", 3_772, 4),
        ("vowel.arff", "Class", 990, 11),
        ("news20-train.libsvm.gz", "y", 11_314, 20),
        ("news20-test.libsvm.gz", "y", 7_532, 20),
        ("banking77-train.csv", "category", 10_003, 77),
        ("adult-test.csv", "column_15", 16_281, 2),
    ],
)
def test_a_public_file_has_its_published_size(public_data, filename, target, n_rows, n_classes):
    content = (public_data / "files" / filename).read_bytes()
    table = read(content, filename, max_bytes=10**8)
    assert (table.n_rows, len(read_labels(table, target).classes)) == (n_rows, n_classes)
