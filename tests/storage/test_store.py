import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from manyway.errors import Conflict
from manyway.settings import Settings
from manyway.storage.datasets import DatasetRecords
from manyway.storage.schema import REVISION, metadata
from manyway.storage.store import Store


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_migrations_give_the_declared_tables(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as store, store.database.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_a_newer_folder_is_refused_untouched(tmp_path):
    Store(Settings(data_dir=tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "manyway.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    (tmp_path / "blobs" / "unknown").write_text("keep me")
    before = contents(tmp_path)
    with pytest.raises(Conflict, match="newer Manyway"):
        Store(Settings(data_dir=tmp_path))
    assert contents(tmp_path) == before


def test_a_folder_serves_one_server_at_a_time(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))), pytest.raises(Conflict, match="Another Manyway"):
        Store(Settings(data_dir=tmp_path))


def test_files_without_their_database_are_never_swept(tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "blobs" / "precious").write_text("keep me")
    before = contents(tmp_path)
    with pytest.raises(Conflict, match=r"no manyway\.db"):
        Store(Settings(data_dir=tmp_path))
    assert contents(tmp_path) == before


def test_a_start_sweeps_only_what_nothing_holds(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as store, store.blobs.scratch() as path:
        held = DatasetRecords(store).add(path, {"rows": 1}).blob
    (tmp_path / "blobs" / "never-committed").touch()
    (tmp_path / "scratch" / "half-written").touch()
    Store(Settings(data_dir=tmp_path)).close()
    assert [path.name for path in tmp_path.glob("*/*")] == [held]
