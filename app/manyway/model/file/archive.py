"""The model file: an uncompressed zip of `format.json`, `model.json` and `arrays/<number>.npy`."""

import json
import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from manyway.errors import InvalidInput
from manyway.model.file.codec import build, flatten, read_records
from manyway.model.file.consistency import check_consistency
from manyway.model.file.layout import PARTS
from manyway.model.file.upgrade import FORMAT_VERSION, upgrade
from manyway.model.model import Model

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
    ArithmeticError,
    SyntaxError,  # with the next, from an array's header
    TokenError,
)


def save_model(model: Model, file: BinaryIO) -> None:
    document, arrays = flatten(model, PARTS)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("format.json", json.dumps({"version": FORMAT_VERSION, "arrays": len(arrays)}))
        archive.writestr("model.json", document)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_model(path: Path | str, *, checked: bool = False) -> Model:
    """A file from outside must be `checked`: that also proves that its parts fit together."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_members(archive, Path(path).stat().st_size)
            model = _read_model(archive)
        if checked:
            check_consistency(model)
        return model
    except _SIGNS_OF_DAMAGE as error:
        raise InvalidInput(
            "invalid_model_file",
            f"This is not a whole Manyway model file ({str(error)[:200]}); export or train the model again.",
        ) from error


def _check_members(archive: zipfile.ZipFile, file_size: int) -> None:
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it has compressed members")
    if sum(max(member.file_size, member.compress_size) for member in members) > file_size:
        raise ValueError("its members are larger than the file")
    if not all(0 <= member.header_offset < file_size for member in members):
        raise ValueError("a member lies outside the file")


def _read_model(archive: zipfile.ZipFile) -> Model:
    header = json.loads(archive.read("format.json"))
    if header["version"] > FORMAT_VERSION:
        raise InvalidInput(
            "newer_model_file",
            f"This model file has format version {header['version']}, and this Manyway reads up to "
            f"version {FORMAT_VERSION}; upgrade Manyway.",
        )
    arrays = [_read_array(archive, number) for number in range(header["arrays"])]
    records = read_records(archive.read("model.json"), arrays)
    upgrade(records, header["version"])
    model = build(records, PARTS)
    if not isinstance(model, Model):
        raise ValueError("it holds no model")
    return model


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    entry = archive.getinfo(f"arrays/{number}.npy")
    with archive.open(entry) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"array {number} has an unknown layout")
        # NumPy allocates what the header declares before it reads.
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "biuf":
            raise ValueError(f"array {number} does not hold numbers")
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"array {number} is not of the size that it declares")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
