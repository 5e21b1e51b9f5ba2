"""Calls a function, such as `peer_fit.best_fit`, in the peers' own environment, which has no Manyway."""

import os
import pickle
import subprocess
import sys
from importlib import import_module
from typing import Any


def ask_peer(python: str, function: str, *arguments: Any) -> Any:
    # NumPy and SciPy each bring a BLAS; with idle threads spinning, the two would slow the peer down.
    environment = os.environ | {"OPENBLAS_THREAD_TIMEOUT": "4"}
    command = [python, "-m", "benchmarks.peer_calls", function]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(arguments), env=environment))


if __name__ == "__main__":
    module, name = sys.argv[1].split(".")
    pickle.dump(
        getattr(import_module(f"benchmarks.{module}"), name)(*pickle.load(sys.stdin.buffer)),
        sys.stdout.buffer,
    )
