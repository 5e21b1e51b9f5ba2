"""The single methods that a strategy's lists and `compare` stand for. Imports no solver."""

from collections.abc import Iterator
from itertools import product
from typing import TypeVar

from manyway.errors import InvalidInput
from manyway.spec import Compare, CrammerSinger, Method, Softmax, Spec

MOST_CANDIDATES = 200
Settings = TypeVar("Settings", bound=Spec)


def list_candidates(strategy: Method | Compare) -> list[Method]:
    candidates: dict[str, Method] = {}
    for method in strategy.candidates if isinstance(strategy, Compare) else [strategy]:
        for single in _singles(method):
            candidates[single.model_dump_json()] = single
            if len(candidates) > MOST_CANDIDATES:
                raise InvalidInput(
                    "too_many_candidates",
                    f"The strategy stands for more than {MOST_CANDIDATES} candidates; shorten its lists.",
                )
    return list(candidates.values())


def _singles(method: Method) -> Iterator[Method]:
    if isinstance(method, Softmax | CrammerSinger):
        return _combinations(method)
    return (method.but(learner=learner) for learner in _combinations(method.learner))


def _combinations(settings: Settings) -> Iterator[Settings]:
    lists = {name: value for name, value in settings if isinstance(value, list)}
    for values in product(*lists.values()):
        yield settings.but(**dict(zip(lists, values, strict=True)))
