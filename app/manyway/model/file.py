"""The model file: an uncompressed zip of `format.json`, `model.json` and `arrays/<number>.npy`."""

import json
import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from manyway.engine.decoders import Decoder
from manyway.engine.machines import Kernel, KernelMachines, LinearMachines
from manyway.engine.privacy.filter import Cells, Filter
from manyway.errors import InvalidInput
from manyway.model.calibrator import Calibrator, Curve, Cutoffs
from manyway.model.classifier import Classifier
from manyway.model.codec import flatten, rebuild
from manyway.model.model import Model
from manyway.model.report import Report
from manyway.spec import TrainSpec
from manyway.tables.parts import STORED_PARTS

FORMAT_VERSION = 1

# All that a file can name. These names and their fields are the format: a change needs a new version.
_PARTS = (
    *(Model, TrainSpec, Report, Classifier, Calibrator, Curve, Cutoffs),
    *STORED_PARTS,
    *(LinearMachines, KernelMachines, Kernel, Decoder, Filter, Cells),
)
_ALLOWED: dict[str, type] = {part.__name__: part for part in _PARTS}

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
)


def save_model(model: Model, file: BinaryIO) -> None:
    document, arrays = flatten(model)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("format.json", json.dumps({"version": FORMAT_VERSION, "arrays": len(arrays)}))
        archive.writestr("model.json", document)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_model(path: Path) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_model(archive)
    except _SIGNS_OF_DAMAGE as error:
        raise InvalidInput(
            "invalid_model_file", f"This is not a whole Manyway model file ({error}); train the model again."
        ) from error


def _read_model(archive: zipfile.ZipFile) -> Model:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it has compressed members")
    header = json.loads(archive.read("format.json"))
    if header["version"] > FORMAT_VERSION:
        raise InvalidInput(
            "newer_model_file",
            f"This model file has format version {header['version']}, and this Manyway reads up to "
            f"version {FORMAT_VERSION}; upgrade Manyway.",
        )
    arrays = [_read_array(archive, number) for number in range(header["arrays"])]
    model = rebuild(archive.read("model.json"), arrays, _ALLOWED)
    if not isinstance(model, Model):
        raise ValueError("it holds no model")
    return model


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with archive.open(f"arrays/{number}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)
