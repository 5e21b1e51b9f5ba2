"""Create the tables for blobs, datasets, jobs and models."""

import secrets

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Index, Integer, String, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "blobs",
        Column("key", String, primary_key=True),
        Column("holders", Integer, nullable=False),
    )

    op.create_table(
        "datasets",
        Column("position", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("blob", String, nullable=False),
        Column("rows", Integer, nullable=False),
        Column("profile", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
    )

    op.create_table(
        "jobs",
        Column("position", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("model_id", String, nullable=False, unique=True),
        Column("name", String),
        Column("dataset_id", String),
        Column("spec", JSON, nullable=False),
        Column("inputs", JSON, nullable=False),
        Column("memory_bytes", BigInteger, nullable=False),
        Column("idempotency_key", String, unique=True),
        Column("fingerprint", String),
        Column("status", String, nullable=False),
        Column("progress", Double, nullable=False),
        Column("error", JSON),
        Column("attempt", Integer, nullable=False),
        Column("crashes", Integer, nullable=False),
        Column("server_id", String),
        Column("lease_ends_at", Double),
        Column("created_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
        Index("jobs_by_status", "status", "position"),
    )

    op.create_table(
        "models",
        Column("position", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("blob", String, nullable=False),
        Column("name", String),
        Column("version", Integer),
        Column("dataset_id", String),
        Column("summary", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
        UniqueConstraint("name", "version"),
    )
    op.create_table(
        "model_names",
        Column("name", String, primary_key=True),
        Column("last_version", Integer, nullable=False),
    )
    op.create_table(
        "aliases",
        Column("name", String, primary_key=True),
        Column("alias", String, primary_key=True),
        Column("model_id", String, ForeignKey("models.id"), nullable=False),
    )

    identity = op.create_table("identity", Column("id", String, primary_key=True))
    op.bulk_insert(identity, [{"id": secrets.token_hex(8)}])
