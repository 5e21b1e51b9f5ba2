"""From a method in the spec to the engine call that fits it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from manyway.engine.codebook import fit_linear_machines
from manyway.engine.crammer_singer import fit_crammer_singer
from manyway.engine.decoders import Decoder
from manyway.engine.kernel_svm import default_gamma, fit_kernel_machines
from manyway.engine.machines import Kernel, LinearMachines
from manyway.engine.problem import Control, Fit, Problem
from manyway.engine.softmax import fit_softmax
from manyway.spec import CrammerSinger, Ecoc, KernelSvm, Logistic, Method, Softmax, Solver
from manyway.training.codebooks import choose_decoder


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


def fit_recipe(
    recipe: Recipe, problem: Problem, control: Control, start: LinearMachines | None = None
) -> Fit:
    method, codebook = recipe.method, recipe.decoder.codebook
    if isinstance(method, Softmax):
        return _fit_softmax(method, problem, _with_stopping(control, method), start)
    if isinstance(method, CrammerSinger):
        return fit_crammer_singer(problem, method.C, method.fit_intercept, _with_stopping(control, method))
    learner = method.learner
    control = _with_stopping(control, learner)
    if isinstance(learner, KernelSvm):
        return fit_kernel_machines(problem, codebook, _kernel(learner), learner.C, control)
    loss = "logistic" if isinstance(learner, Logistic) else learner.loss
    return fit_linear_machines(problem, codebook, loss, learner.C, learner.fit_intercept, control)


def _fit_softmax(method: Softmax, problem: Problem, control: Control, start: LinearMachines | None) -> Fit:
    """The engine minimises ½‖W‖² + C·Σ loss; each form a user can ask for is a multiple of that."""
    if method.l2 is not None:
        multiple = 2 * method.l2
        C = 1 / (multiple * problem.weights.sum())
    else:
        assert method.C is not None
        # Two classes split binary logistic regression's w into ±w/2, which halves the penalty.
        multiple = 2 if problem.n_classes == 2 else 1
        C = method.C / multiple
    fit = fit_softmax(problem, C, method.fit_intercept, control, start)
    return replace(fit, objective=multiple * fit.objective)


def _kernel(learner: KernelSvm) -> Kernel:
    if learner.kernel == "linear":
        return Kernel("linear")
    gamma = 1 / learner.width if learner.width else learner.gamma
    assert gamma is not None
    return (
        Kernel("rbf", gamma)
        if learner.kernel == "rbf"
        else Kernel("polynomial", gamma, learner.degree, learner.coef0)
    )


def _with_stopping(control: Control, solver: Solver) -> Control:
    return replace(control, tol=solver.tol, max_iter=solver.max_iter)
