"""How a server is set up. Each field is also the environment variable MANYWAY_<FIELD>."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

Key = Annotated[str | None, Field(pattern=r"^[!-~]+$", repr=False)]


class Limits(BaseModel):
    max_upload_bytes: int = Field(2 * 2**30, ge=1)
    max_json_bytes: int = Field(256 * 2**20, ge=1)
    max_json_depth: int = Field(32, ge=8, le=200)
    max_rows: int = Field(100_000_000, ge=1)
    max_columns: int = Field(100_000, ge=1)
    max_classes: int = Field(5_000, ge=2, le=32_000)
    max_machines: int = Field(50_000, ge=1)
    max_queued_jobs: int = Field(1_000, ge=1)
    max_job_seconds: float = Field(86_400, gt=0)
    max_job_memory_bytes: int | None = Field(None, ge=1)


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="MANYWAY_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    data_dir: Path = Path("manyway-data")
    workers: int | None = Field(None, ge=1)
    api_key: Key = None
    predict_key: Key = None
    model_cache_bytes: int = Field(2**30, ge=0)
    access_log: bool = False
    drain_seconds: float = Field(5, ge=0)
    lease_seconds: float = Field(30, ge=1)
    database_url: str | None = Field(None, pattern=r"^postgres(ql)?(\+psycopg)?://", repr=False)
    storage_url: str | None = Field(None, pattern=r"^s3://[^/]")
    blob_cache_bytes: int = Field(10 * 2**30, ge=0)
    dask_address: str | None = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if (self.database_url is None) != (self.storage_url is None):
            raise ValueError("set both MANYWAY_DATABASE_URL and MANYWAY_STORAGE_URL, or neither")
        if self.predict_key and self.predict_key == self.api_key:
            raise ValueError("MANYWAY_PREDICT_KEY must differ from MANYWAY_API_KEY")
        return self

    @property
    def needs_key(self) -> bool:
        """A key that can only predict would be pointless if no key could do everything."""
        return bool(self.api_key or self.predict_key) or not is_loopback(self.host)


def text_encoder_source() -> str | None:
    """A folder or a Hugging Face model id. It is no field, as workers and local models read it too."""
    return os.environ.get("MANYWAY_TEXT_ENCODER") or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
