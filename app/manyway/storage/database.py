"""Connections, transactions and migrations. All that is particular to SQLite or PostgreSQL is here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Row,
    Select,
    Table,
    create_engine,
    event,
    inspect,
    make_url,
    text,
)

from manyway.errors import Conflict
from manyway.extras import require_extra
from manyway.storage.schema import REVISION

Record = Row
RecordPage = tuple[list[Record], int | None]
_MIGRATION_LOCK = int.from_bytes(b"manyway")


class Database:
    def __init__(self, location: Path | str) -> None:
        """An SQLite file, or the URL of a PostgreSQL database."""
        self._is_sqlite = isinstance(location, Path)
        self._engine = _sqlite(location) if isinstance(location, Path) else _postgresql(location)
        # SQLite makes a second writer sleep and retry; a lock hands over at once.
        self._writer = threading.Lock() if self._is_sqlite else nullcontext()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._writer, self._engine.begin() as connection:
            if self._is_sqlite:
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

        if self._is_sqlite:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.transaction() as connection:
            if not self._is_sqlite:  # Servers that start together take turns.
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", "manyway.storage:migrations")
            command.upgrade(alembic, "head")


def _sqlite(path: Path) -> Engine:
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)
    event.listen(engine, "connect", lambda sqlite, _: sqlite.execute("PRAGMA synchronous = FULL"))
    return engine


def _postgresql(url: str) -> Engine:
    require_extra("postgres", "psycopg")
    options = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args=options,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def limit_idleness(postgresql: Any, _: Any) -> None:
        """A server that vanishes inside a transaction must not hold its locks for ever."""
        postgresql.execute("SET idle_in_transaction_session_timeout = '60s'")
        postgresql.commit()

    return engine
