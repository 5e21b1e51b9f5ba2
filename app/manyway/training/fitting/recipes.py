"""From a method in the spec to the engine call that fits it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from manyway.engine.codes.decoders import Decoder
from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.svm import default_gamma, fit_kernel_path
from manyway.engine.linear.binary.fit import fit_linear_machines
from manyway.engine.linear.crammer_singer import fit_crammer_singer
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.problem import Control, Fit, Problem
from manyway.spec import CrammerSinger, Ecoc, KernelSvm, Logistic, Method, Softmax
from manyway.training.fitting.codebooks import choose_decoder


@dataclass(frozen=True)
class Recipe:
    """A method with no choice left open, so that every fold fits the same machines."""

    method: Method
    decoder: Decoder


def make_recipe(method: Method, n_classes: int, seed: int, problem: Callable[[], Problem]) -> Recipe:
    """`problem` gives all training rows, for the few defaults that depend on them."""
    learner = getattr(method, "learner", None)
    if isinstance(learner, KernelSvm) and learner.kernel != "linear" and not (learner.gamma or learner.width):
        method = method.but(learner=learner.but(gamma=default_gamma(problem())))
    if isinstance(method, Softmax) and method.C is None and method.l2 is None:
        method = method.but(C=1.0)
    if isinstance(method, Ecoc) and method.encoder is None and method.codebook is None:
        method = method.but(encoder="random_sparse")
    return Recipe(method, choose_decoder(method, n_classes, seed, problem))


def uses_kernel(method: Method) -> bool:
    return isinstance(getattr(method, "learner", None), KernelSvm)


def fit_recipe(
    recipe: Recipe, problem: Problem, control: Control, start: LinearMachines | None = None
) -> Fit:
    return next(fit_path([recipe], problem, control, start))[0]


def paths_along_C(recipes: Sequence[Recipe]) -> list[list[int]]:
    """The recipes' positions, grouped by all but C and in ascending order of it."""
    paths: dict[str, list[int]] = {}
    for position in sorted(
        range(len(recipes)), key=lambda position: _solver(recipes[position].method).C or 0
    ):
        key = recipes[position].method.model_dump_json(exclude={"C": True, "learner": {"C"}})
        paths.setdefault(key, []).append(position)
    return sorted(paths.values(), key=min)


def fit_path(
    recipes: Sequence[Recipe], problem: Problem, control: Control, start: LinearMachines | None = None
) -> Iterator[tuple[Fit, float]]:
    """Each fit of one of `paths_along_C`, with its seconds. Softmax and kernel fits go on from the last."""
    solvers, codebook = [_solver(recipe.method) for recipe in recipes], recipes[0].decoder.codebook
    control, began = replace(control, tol=solvers[0].tol, max_iter=solvers[0].max_iter), time.perf_counter()
    if isinstance(solvers[0], KernelSvm):
        fits = fit_kernel_path(
            problem, codebook, _kernel(solvers[0]), [solver.C for solver in solvers], control
        )
        seconds = time.perf_counter() - began
        yield from ((fit, share * seconds) for fit, share in fits)
        return
    for number, solver in enumerate(solvers):
        own, began = control.for_step(number, len(solvers)), time.perf_counter()
        if isinstance(solver, Softmax):
            fit = _fit_softmax(solver, problem, own, start)
            start = cast(LinearMachines, fit.machines)
        elif isinstance(solver, CrammerSinger):
            fit = fit_crammer_singer(problem, cast(float, solver.C), solver.fit_intercept, own)
        else:
            loss = "logistic" if isinstance(solver, Logistic) else solver.loss
            fit = fit_linear_machines(problem, codebook, loss, solver.C, solver.fit_intercept, own)
        yield fit, time.perf_counter() - began


def _solver(method: Method) -> Any:
    """The part of a method that holds C. In a recipe, no setting is a list any more."""
    return getattr(method, "learner", method)


def _fit_softmax(method: Any, problem: Problem, control: Control, start: LinearMachines | None) -> Fit:
    """The engine minimises ½‖W‖² + C·Σ loss; each form a user can ask for is a multiple of that."""
    if method.l2 is not None:
        multiple = 2 * method.l2
        C = 1 / (multiple * problem.weights.sum())
    else:
        # Two classes split binary logistic regression's w into ±w/2, which halves the penalty.
        multiple = 2 if problem.n_classes == 2 else 1
        C = method.C / multiple
    fit = fit_softmax(problem, C, method.fit_intercept, control, start)
    return replace(fit, objective=multiple * fit.objective)


def _kernel(learner: Any) -> Kernel:
    if learner.kernel == "linear":
        return Kernel("linear")
    gamma = 1 / learner.width if learner.width else learner.gamma
    return (
        Kernel("rbf", gamma)
        if learner.kernel == "rbf"
        else Kernel("polynomial", gamma, learner.degree, learner.coef0)
    )
