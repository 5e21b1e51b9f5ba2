"""Which codebook and decoder a strategy means, and why it cannot have them. Imports no solver."""

from collections.abc import Callable, Sequence

import numpy as np

from manyway.engine.codes import encoders
from manyway.engine.codes.class_trees import class_trees
from manyway.engine.codes.decoders import FOR_ONE_VS_REST, FOR_PAIRS, Decoder
from manyway.engine.problem import Problem
from manyway.errors import InvalidInput
from manyway.model.learners.registry import family_for
from manyway.spec import Ecoc, Label, Method, OneVsOne, OneVsRest, Reduction

TREES_IN_FOREST = 3


def choose_decoder(method: Method, n_classes: int, seed: int, problem: Callable[[], Problem]) -> Decoder:
    """Not yet fitted. Only the encoders that learn from the data ask for the `problem`."""
    if not isinstance(method, Reduction):
        return Decoder("margin", np.eye(n_classes, dtype=np.int8))
    encoder = _encoder(method)
    if encoder in ("discriminant", "forest"):
        codebook = class_trees(problem(), TREES_IN_FOREST if encoder == "forest" else 1, seed)
    elif encoder in ("random_dense", "random_sparse"):
        codebook = encoders.random_code(
            n_classes, encoder == "random_sparse", _length(method, n_classes), seed
        )
    elif isinstance(method, Ecoc) and method.codebook is not None:
        codebook = np.array(method.codebook, np.int8)
    else:
        codebook = getattr(encoders, encoder)(n_classes)
    log_odds = family_for(method).margins_are_log_odds(method.learner)
    return Decoder(method.decoder or "margin", codebook, log_odds)


def count_machines(method: Method, n_classes: int) -> int:
    """At most."""
    return _length(method, n_classes) if isinstance(method, Reduction) else n_classes


def check_code(method: Method, classes: Sequence[Label], most_machines: int) -> None:
    if not isinstance(method, Reduction):
        return
    encoder, n_classes = _encoder(method), len(classes)
    length = _length(method, n_classes)
    if length > most_machines:
        raise InvalidInput(
            "too_many_machines",
            f"`{encoder}` for {n_classes} classes needs {f'{length:,}' if length < 1e15 else 'over 10^15'} "
            f"machines, and MANYWAY_MAX_MACHINES is {most_machines:,}; use `one_vs_rest` or a random code.",
        )
    is_pairs = encoder == "one_vs_one" or n_classes == 2
    is_one_vs_rest = encoder == "one_vs_rest" or n_classes == 2
    if isinstance(method, Ecoc) and method.code_length is not None:
        _check_length(length, n_classes, encoder, most_machines)
    if isinstance(method, Ecoc) and method.codebook is not None:
        codebook = _checked_codebook(method.codebook, classes)
        is_pairs |= bool((np.abs(codebook).sum(axis=1) == 2).all())
        is_one_vs_rest |= length == n_classes and bool(
            (codebook.sum(axis=1) == 2 - n_classes).all() and codebook.all()
        )
    for decoders, fits, needed in (
        (FOR_PAIRS, is_pairs, "one_vs_one"),
        (FOR_ONE_VS_REST, is_one_vs_rest, "one_vs_rest"),
    ):
        if method.decoder in decoders and not fits:
            raise InvalidInput(
                "decoder_mismatch",
                f"The decoder `{method.decoder}` needs the `{needed}` code; choose that encoder, or one "
                "for any code, such as `hinge_loss`.",
            )


def _encoder(method: OneVsRest | OneVsOne | Ecoc) -> str:
    if not isinstance(method, Ecoc):
        return method.type
    return "codebook" if method.codebook is not None else method.encoder or "random_sparse"


def _length(method: OneVsRest | OneVsOne | Ecoc, n_classes: int) -> int:
    """The number of machines, at most."""
    if isinstance(method, Ecoc) and (given := method.code_length or len(method.codebook or ())):
        return given
    return {
        "one_vs_one": n_classes * (n_classes - 1) // 2,
        "exhaustive": encoders.count_distinct_rows(n_classes, sparse=False),
        "random_dense": encoders.usual_length(n_classes, sparse=False),
        "random_sparse": encoders.usual_length(n_classes, sparse=True),
    }.get(_encoder(method), TREES_IN_FOREST * n_classes)


def _check_length(length: int, n_classes: int, encoder: str, most_machines: int) -> None:
    shortest = encoders.shortest_length(n_classes)
    longest = min(encoders.count_distinct_rows(n_classes, encoder == "random_sparse"), most_machines)
    if not shortest <= length <= longest:
        raise InvalidInput(
            "invalid_code_length",
            f"`code_length` is {length}, but a `{encoder}` code for {n_classes} classes has from {shortest} "
            f"to {longest} different machines; choose a length in that range, or none.",
        )


def _checked_codebook(rows: Sequence[Sequence[int]], classes: Sequence[Label]) -> np.ndarray:
    def refusal(fault: str) -> InvalidInput:
        return InvalidInput("invalid_codebook", f"In `codebook`, {fault}.")

    for number, row in enumerate(rows, start=1):
        if len(row) != len(classes):
            raise refusal(
                f"row {number} has {len(row)} entries; give one for each of the {len(classes)} classes"
            )
    codebook = np.array(rows, np.int8)
    if not (valid := encoders.has_both_signs(codebook)).all():
        raise refusal(f"row {valid.argmin() + 1} needs at least one +1 and one -1")
    twins = encoders.first_twins(codebook)
    if (repeats := twins != np.arange(len(twins))).any():
        later = repeats.argmax()
        raise refusal(f"row {later + 1} repeats or negates row {twins[later] + 1}; remove one")
    unopposed = np.argwhere(np.triu(encoders.compare_classes(codebook)[1] == 0, 1))
    if len(unopposed):
        first, second = (classes[code] for code in unopposed[0])
        raise refusal(
            f"no row tells class {first!r} from class {second!r}; give them opposite signs in some row"
        )
    return codebook
