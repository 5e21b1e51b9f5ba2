"""From a method in the spec to the family that fits it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from manyway.engine.codes.decoders import Decoder
from manyway.engine.machines import Machines
from manyway.engine.problem import Control, Fit, Problem
from manyway.model.learners.family import Family, ViewFitter
from manyway.model.learners.registry import family_for
from manyway.spec import Ecoc, Method
from manyway.tables.encode.views import fit_scaled_view
from manyway.training.fitting.codebooks import choose_decoder


@dataclass(frozen=True)
class Recipe:
    """A method with no choice left open, so that every fold fits the same machines."""

    method: Method
    decoder: Decoder
    seed: int

    @property
    def family(self) -> Family:
        return family_for(self.method)

    @property
    def stops_early(self) -> bool:
        return self.family.stops_early(self.method.settings)


def make_recipe(
    method: Method, n_classes: int, seed: int, problem: Callable[[ViewFitter], Problem]
) -> Recipe:
    """`problem` gives all training rows in a view, for the few defaults that depend on them."""
    family = family_for(method)
    method = method.with_settings(family.resolve(method.settings, lambda: problem(family.view)))
    if isinstance(method, Ecoc) and method.encoder is None and method.codebook is None:
        method = method.but(encoder="random_sparse")
    return Recipe(method, choose_decoder(method, n_classes, seed, lambda: problem(fit_scaled_view)), seed)


def fit_recipe(recipe: Recipe, problem: Problem, control: Control, start: Machines | None = None) -> Fit:
    return next(fit_path([recipe], problem, control, start))[0]


def paths_along_C(recipes: Sequence[Recipe]) -> list[list[int]]:
    """The recipes' positions, grouped by all but C and in rising order of it: one fit can start the next."""
    paths: dict[str, list[int]] = {}
    Cs = [getattr(recipe.method.settings, "C", None) or 0 for recipe in recipes]
    for position in sorted(range(len(recipes)), key=Cs.__getitem__):
        key = recipes[position].method.model_dump_json(exclude={"C": True, "learner": {"C"}})
        paths.setdefault(key, []).append(position)
    return sorted(paths.values(), key=min)


def fit_path(
    recipes: Sequence[Recipe], problem: Problem, control: Control, start: Machines | None = None
) -> Iterator[tuple[Fit, float]]:
    """Each fit of one of `paths_along_C`, with its seconds."""
    path, first = [recipe.method.settings for recipe in recipes], recipes[0]
    return first.family.fit_path(
        path, first.decoder.codebook, problem, replace(control, seed=first.seed), start
    )
