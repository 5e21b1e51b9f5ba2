"""How a server is set up. Each field is also the environment variable MANYWAY_<FIELD>."""

import ipaddress
from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MANYWAY_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    data_dir: Path = Path("manyway-data")
    workers: int | None = Field(None, ge=1)
    api_key: str | None = Field(None, pattern=r"^[!-~]+$", repr=False)
    max_upload_bytes: int = Field(2 * 2**30, ge=1)
    max_json_bytes: int = Field(256 * 2**20, ge=1)
    model_cache_bytes: int = Field(2**30, ge=0)
    access_log: bool = False

    @property
    def on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
