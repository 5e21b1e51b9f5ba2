"""Settings and environment variables that must be in place before the service is imported."""

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from manyway.settings import Settings


def prepare(**given: Any) -> "Settings":
    """Options that are None are left to the environment."""
    from pydantic import ValidationError

    from manyway.jobs.cores import available_cores
    from manyway.settings import Settings

    # Before NumPy loads: fit BLAS and Arrow to the CPU quota, and keep idle threads from spinning.
    os.environ.setdefault("OMP_NUM_THREADS", str(available_cores()))
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        faults = (
            f"{' '.join(('Invalid setting', *map(str, each['loc'])))}: {each['msg']}."
            for each in error.errors()
        )
        sys.exit("\n".join(faults))
    # Where compiled code goes if neither the install nor the home can be written. Workers inherit it.
    os.environ["MANYWAY_SPARE_CACHE_DIR"] = str(settings.data_dir.absolute() / "compiled")
    return settings
