import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from manyway.errors import Conflict
from manyway.settings import Settings
from manyway.storage.blobs import Blobs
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


def add_dataset(settings):
    with closing(Store(settings)) as store, store.blobs.scratch() as path:
        return DatasetRecords(store).add(path, {"rows": 1})


def names(folder):
    return {path.name for path in folder.glob("*/*")}


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


def test_an_emptied_database_is_refused_untouched(tmp_path):
    add_dataset(settings := Settings(data_dir=tmp_path))
    (tmp_path / "manyway.db").write_bytes(b"")
    before = contents(tmp_path)
    with pytest.raises(Conflict, match="an empty one"):
        Store(settings)
    assert contents(tmp_path) == before


def test_a_database_restored_from_mid_upload_leaves_newer_files(tmp_path, caplog):
    settings, backup = Settings(data_dir=tmp_path), tmp_path / "backup.db"
    with closing(Store(settings)) as store, store.blobs.scratch() as path:
        key = store.blobs.put(path)
        with closing(sqlite3.connect(tmp_path / "manyway.db")) as database:
            database.execute("VACUUM INTO ?", [str(backup)])
        with store.change(key) as change:
            change.adopt(key)
    newer = {key, add_dataset(settings).blob}
    shutil.copy(backup, tmp_path / "manyway.db")
    for _ in range(2):
        Store(settings).close()
    assert names(tmp_path) == newer
    assert "no record of 2 stored files" in caplog.text and key in caplog.text


def test_another_database_removes_nothing(tmp_path):
    ours, theirs = (Settings(data_dir=tmp_path / name) for name in ("ours", "theirs"))
    add_dataset(ours)
    with closing(Store(ours)) as store, store.blobs.scratch() as path:
        store.blobs.put(path)
    (ours.data_dir / "scratch" / "notes.txt").touch()
    before = names(ours.data_dir)
    Store(theirs).close()
    shutil.copy(theirs.data_dir / "manyway.db", ours.data_dir)
    Store(ours).close()
    assert names(ours.data_dir) == before


def test_a_start_removes_what_never_got_its_record(tmp_path, caplog):
    held = add_dataset(settings := Settings(data_dir=tmp_path)).blob
    with closing(Store(settings)) as store, store.blobs.scratch() as path:
        store.blobs.put(path)
    path.write_text("half written")
    Store(settings).close()
    assert names(tmp_path) == {held}
    assert "no record" not in caplog.text


def test_a_start_keeps_what_was_committed_just_before_a_crash(tmp_path, monkeypatch):
    settings = Settings(data_dir=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Blobs, "settle", die)
        add_dataset(settings)
    with closing(Store(settings)) as store:
        assert len(names(tmp_path)) == 1 and names(tmp_path) == store.held_keys()


def test_a_start_finishes_a_delete(tmp_path, monkeypatch):
    dataset = add_dataset(settings := Settings(data_dir=tmp_path))
    with closing(Store(settings)) as store, pytest.raises(Killed):
        monkeypatch.setattr(store.blobs, "delete", die)
        DatasetRecords(store).delete(dataset.id)
    assert names(tmp_path) == {dataset.blob}
    Store(settings).close()
    assert not names(tmp_path)
