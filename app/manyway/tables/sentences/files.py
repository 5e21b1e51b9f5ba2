"""Where a sentence encoder's files are: in a folder, or on the Hugging Face hub."""

import re
from collections.abc import Collection
from pathlib import Path

from manyway.extras import require_extra

TOKENIZER = "tokenizer.json"
_CONFIGS = ("config.json", "tokenizer_config.json", "sentence_bert_config.json", "1_Pooling/config.json")
# Best first. The choice must not depend on the processor, since a model names its encoder by hash.
_GRAPHS = tuple(
    f"{folder}{name}.onnx"
    for name in ("model_quantized", "model_quint8_avx2", "model_uint8", "model_int8", "model")
    for folder in ("onnx/", "")
)
_MODEL_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


def find_folder(source: str) -> Path:
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    if not _MODEL_ID.fullmatch(source):
        raise ValueError("it is neither a folder nor a model id of the form owner/name")
    model_id, _, revision = source.partition("@")
    return _download(model_id, revision or None)


def graph_files(folder: Path) -> list[Path]:
    """The ONNX graph, then any file of weights that lies beside it."""
    present = [path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("onnx/*"))]
    return [folder / name for name in _choose_graph(present)]


def _choose_graph(names: Collection[str]) -> list[str]:
    graph = next((name for name in _GRAPHS if name in names), None)
    if graph is None or TOKENIZER not in names:
        raise ValueError(f"it needs {TOKENIZER}, and model.onnx or model_quantized.onnx, alone or in onnx/")
    return [name for name in (graph, f"{graph}_data", f"{graph}.data") if name in names]


def _download(model_id: str, revision: str | None) -> Path:
    require_extra("text", "huggingface_hub")
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    try:
        names = list_repo_files(model_id, revision=revision)
    except Exception:
        # An earlier download serves while the hub is out of reach.
        if isinstance(cached := try_to_load_from_cache(model_id, TOKENIZER, revision=revision), str):
            return Path(cached).parent
        raise
    for name in (*(name for name in _CONFIGS if name in names), *_choose_graph(names)):
        hf_hub_download(model_id, name, revision=revision)
    # Last, so that it marks a whole download.
    return Path(hf_hub_download(model_id, TOKENIZER, revision=revision)).parent
