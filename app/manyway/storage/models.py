"""Records of models, and the resolution of names and aliases."""

import re
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from sqlalchemy import ScalarSelect, Select, delete, func, insert, select, text

from manyway.errors import Conflict, NotFound
from manyway.model.file.archive import load_model
from manyway.storage.database import Record, RecordPage
from manyway.storage.ids import is_alias, is_id, is_name
from manyway.storage.schema import aliases, jobs, model_names, models
from manyway.storage.store import Change, Store
from manyway.storage.targets import Target

# How long a change made by another server can go unseen.
REMEMBER_SECONDS = 1.0
DEFAULT_ALIAS = "production"
_MAX_REMEMBERED = 10_000
_VERSION = re.compile(r"[1-9][0-9]{0,8}")
_NEXT_VERSION = text(
    "INSERT INTO model_names (name, last_version) VALUES (:name, 1) "
    "ON CONFLICT (name) DO UPDATE SET last_version = model_names.last_version + 1 RETURNING last_version"
)


def model_not_found(reference: str) -> NotFound:
    return NotFound(
        "model_not_found",
        f"There is no model {reference[:120]!r}. GET /models lists their ids, names and aliases.",
    )


class ModelRecords:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._remembered: dict[str, tuple[Record, float]] = {}
        self._meanings = threading.Lock()
        self._target_in_file = lru_cache(64)(lambda blob: Target.of(load_model(store.blobs.path(blob))))

    def recall(self, reference: str) -> Record | None:
        """What `reference` means, if that is known without a query."""
        record, until = self._remembered.get(reference, (None, 0.0))
        return record if time.monotonic() < until else None

    def get(self, reference: str) -> Record:
        """The model meant by an id, `name`, `name@version` or `name@alias`."""
        with self._meanings:
            record = self.recall(reference)
            if record is None:
                record = self.find(reference)
                if len(self._remembered) >= _MAX_REMEMBERED:
                    self._remembered.clear()
                self._remembered[reference] = (record, time.monotonic() + REMEMBER_SECONDS)
            return record

    def find(self, reference: str) -> Record:
        """As `get`, but bypassing the cache."""
        if (record := self._query(reference)) is None:
            raise self._explain_missing(reference)
        return record

    def page(self, name: str | None, limit: int, cursor: int | None) -> RecordPage:
        if name is not None and not is_name(name):
            return [], None
        query = select(models) if name is None else select(models).where(models.c.name == name)
        return self._store.database.page(models, query, limit, cursor)

    @contextmanager
    def change(self, new_blob: str | None = None) -> Iterator[Change]:
        """A transaction that may change what names mean. No look-up sees the old meaning after it."""
        with self._meanings, self._store.change(new_blob) as change:
            self._remembered.clear()
            yield change

    def check_target(self, name: str, target: Target) -> None:
        """Refuse early what `add` would refuse as things stand."""
        self._check_target(self._store.database.first(_current(name)), target)

    def _check_target(self, current: Record | None, target: Target) -> None:
        if current is None:
            return
        noted = current.summary.get("target")  # Absent from older records.
        with suppress(FileNotFoundError):  # A model without its file predicts nothing.
            known = Target(**noted) if noted else self._target_in_file(current.blob)
            known.check_successor(target, current.name)

    def add(
        self,
        change: Change,
        model_id: str,
        name: str | None,
        dataset_id: str | None,
        blob: str,
        summary: dict[str, Any],
        target: Target | None,
    ) -> None:
        """A model with a name needs its `target`."""
        version = None
        if name and target:
            # Taking a version locks the name, so concurrent additions run in turn.
            version = change.sql.scalar(_NEXT_VERSION, {"name": name})
            self._check_target(change.sql.execute(_current(name)).first(), target)
            summary = summary | {"target": vars(target)}
        change.adopt(blob)
        change.sql.execute(
            insert(models).values(
                id=model_id,
                blob=blob,
                name=name,
                version=version,
                dataset_id=dataset_id,
                summary=summary,
                created_at=time.time(),
            )
        )

    def delete(self, record: Record) -> None:
        with self.change() as change:
            _lock_name(change, record.name)
            if held := change.sql.scalar(select(aliases.c.alias).where(aliases.c.model_id == record.id)):
                raise Conflict(
                    "model_has_alias",
                    f"{record.name}@{held} points at this model. Move or delete that alias first.",
                )
            if change.sql.execute(delete(models).where(models.c.id == record.id)).rowcount:
                change.release(record.blob)

    def aliases_of(self, model_ids: Collection[str]) -> list[Record]:
        return self._store.database.all(
            select(aliases).where(aliases.c.model_id.in_(model_ids)).order_by(aliases.c.alias)
        )

    def move_alias(self, name: str, alias: str, model_id: str | None) -> str | None:
        """Point it at a model of that name, or remove it. Gives the model that it meant before."""
        with self.change() as change:
            _lock_name(change, name)
            removed = delete(aliases).where(aliases.c.name == name, aliases.c.alias == alias)
            previous = change.sql.scalar(removed.returning(aliases.c.model_id))
            if model_id is not None:
                if not change.sql.scalar(select(models.c.id).where(models.c.id == model_id)):
                    raise model_not_found(model_id)
                change.sql.execute(insert(aliases).values(name=name, alias=alias, model_id=model_id))
            return previous

    def _query(self, reference: str) -> Record | None:
        name, at, version = reference.partition("@")
        if is_id(reference):
            query = select(models).where(models.c.id == reference)
        elif is_name(name) and not at:
            query = _current(name)
        elif is_name(name) and is_alias(version):
            query = select(models).where(models.c.id == _meant_by(name, version))
        elif is_name(name) and _VERSION.fullmatch(version):
            query = select(models).where(models.c.name == name, models.c.version == int(version))
        else:
            return None
        return self._store.database.first(query)

    def _explain_missing(self, reference: str) -> NotFound:
        unfinished = select(jobs.c.id).where(
            jobs.c.status.in_(["queued", "running"]),
            (jobs.c.model_id == reference) | (jobs.c.name == reference),
        )
        if (is_id(reference) or is_name(reference)) and (job := self._store.database.first(unfinished)):
            return NotFound(
                "model_not_ready",
                f"Model {reference!r} is still being trained. Wait for it with GET /jobs/{job.id}?wait=60.",
            )
        return model_not_found(reference)


def _current(name: str) -> Select:
    """The model that a bare name means."""
    newest = select(models.c.id).where(models.c.name == name).order_by(models.c.version.desc()).limit(1)
    meant = func.coalesce(_meant_by(name, DEFAULT_ALIAS), newest.correlate(None).scalar_subquery())
    return select(models).where(models.c.id == meant)


def _meant_by(name: str, alias: str) -> ScalarSelect:
    return (
        select(aliases.c.model_id).where(aliases.c.name == name, aliases.c.alias == alias).scalar_subquery()
    )


def _lock_name(change: Change, name: str | None) -> None:
    """So that servers change the aliases and models of one name in turn."""
    change.sql.execute(select(model_names).where(model_names.c.name == name).with_for_update())
