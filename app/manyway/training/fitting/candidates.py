"""The single methods that a strategy's lists and `compare` stand for. Imports no solver."""

from collections.abc import Iterator
from itertools import product

from manyway.errors import InvalidInput
from manyway.spec import Blend, Compare, Method

MOST_CANDIDATES = 200


def list_candidates(strategy: Method | Compare | Blend) -> list[Method]:
    if isinstance(strategy, Blend):
        return strategy.members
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
    lists = {name: value for name, value in method.settings if isinstance(value, list)}
    for values in product(*lists.values()):
        yield method.with_settings(method.settings.but(**dict(zip(lists, values, strict=True))))
