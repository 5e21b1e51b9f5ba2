"""The SQL tables as they stand after the last migration. Times are seconds since the epoch."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    UniqueConstraint,
)

REVISION = "0001"

metadata = MetaData()

blobs = Table(
    "blobs",
    metadata,
    Column("key", String, primary_key=True),
    # Reference count: the datasets, models and unfinished jobs that need this blob. At 0, it is deleted.
    Column("holders", Integer, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("blob", String, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("profile", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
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

models = Table(
    "models",
    metadata,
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

# Outlives the models of a name, so that a version is never given twice.
model_names = Table(
    "model_names",
    metadata,
    Column("name", String, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", String, primary_key=True),
    Column("alias", String, primary_key=True),
    Column("model_id", String, ForeignKey("models.id"), nullable=False),
)

# One row. Shared blobs are kept under this id, so that no other database can take them for leftovers.
identity = Table("identity", metadata, Column("id", String, primary_key=True))
