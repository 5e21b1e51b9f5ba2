"""Connections, transactions and migrations. All that is particular to SQLite is here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Executable, Row, Select, Table, create_engine, event, inspect, text

from manyway.errors import Conflict
from manyway.storage.schema import REVISION

Record = Row
RecordPage = tuple[list[Record], int | None]


class Database:
    def __init__(self, path: Path) -> None:
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 30},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", lambda sqlite, _: sqlite.execute("PRAGMA synchronous = FULL"))
        # SQLite makes a second writer sleep and retry; a lock hands over at once.
        self._writer = threading.Lock()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def all(self, query: Executable) -> list[Record]:
        with self._engine.connect() as connection:
            return list(connection.execute(query))

    def first(self, query: Executable) -> Record | None:
        with self._engine.connect() as connection:
            return connection.execute(query).first()

    def page(self, table: Table, query: Select, limit: int, cursor: int | None) -> RecordPage:
        """Up to `limit` records, newest first, and the cursor of the next page if there is one."""
        if cursor is not None:
            query = query.where(table.c.position < cursor)
        records = self.all(query.order_by(table.c.position.desc()).limit(limit + 1))
        return records[:limit], records[limit - 1].position if len(records) > limit else None

    def migrate(self) -> None:
        """Bring the tables up to date, or refuse a newer database before writing to it."""
        revision = self._revision()
        if revision == REVISION:
            return
        if revision is not None and revision > REVISION:
            raise Conflict(
                "newer_data_folder",
                f"The data folder was written by a newer Manyway (schema {revision}; this one knows "
                f"{REVISION}) and was left as it is. Upgrade Manyway, or choose another --data-dir.",
            )
        self._upgrade()

    def _revision(self) -> str | None:
        if not inspect(self._engine).has_table("alembic_version"):
            return None
        record = self.first(text("SELECT version_num FROM alembic_version"))
        return record.version_num if record else None

    def _upgrade(self) -> None:
        # Alembic is slow to import, and most starts do not need it.
        from alembic import command, config

        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.transaction() as connection:
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", "manyway.storage:migrations")
            command.upgrade(alembic, "head")
