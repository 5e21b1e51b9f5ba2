"""Every way the peers offer to reach an objective. Each takes a tolerance and gives (weights, intercepts).

The weights of a kernel machine are its coefficients, one for each training row.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import sklearnex.linear_model
import sklearnex.svm
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.cases import Case
from benchmarks.timing import THREADS

UNLIMITED = 10**6
# An explicit Hessian of more unknowns than this is never the fastest.
MOST_UNKNOWNS = 3000


def solvers(case: Case, X, y, codebook, kernel: dict | None) -> dict[str, Callable]:
    """By name, the likeliest to win first, since the best so far sets the time limit of the rest."""
    if kernel:
        return _kernel_solvers(case, X, y, codebook, kernel)
    if case.reduction == "crammer_singer":
        make = partial(LinearSVC, multi_class="crammer_singer", C=case.C, max_iter=UNLIMITED)
        return {"LIBLINEAR": partial(_all_classes, make, X, y)}
    if case.reduction == "softmax":
        n_classes = codebook.shape[1]
        estimators = _logistic_estimators(X.shape[1] * n_classes, case.C, fit_intercept=True)
        if sparse.issparse(X):
            estimators["scikit-learn saga"] = partial(
                LogisticRegression, solver="saga", C=case.C, max_iter=UNLIMITED
            )
        found = {name: partial(_all_classes, make, X, y) for name, make in estimators.items()}
        if exact := estimators.get("scikit-learn newton-cholesky"):  # Badly scaled data defeats float32.
            found["scikit-learn newton-cholesky, float64"] = partial(
                _all_classes, exact, X.astype(np.float64), y
            )
        return found
    if case.learner == "logistic":
        liblinear = partial(LogisticRegression, solver="liblinear", C=case.C, max_iter=UNLIMITED)
        smooth = _logistic_estimators(X.shape[1], case.C, fit_intercept=False)
    else:
        liblinear, smooth = partial(LinearSVC, loss=case.learner, C=case.C, max_iter=UNLIMITED), {}
    # A column of ones makes the other solvers penalise the intercept as LIBLINEAR does.
    ones = np.ones((len(y), 1), X.dtype)
    extended = sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones])
    found = {name: partial(_machines, make, extended, y, codebook) for name, make in smooth.items()}
    duals = (True, False) if X.shape[1] > len(y) else (False, True)
    for dual in (True,) if case.learner == "hinge" else duals:
        name = f"LIBLINEAR {'dual' if dual else 'primal'}"
        found[name] = partial(_machines, partial(liblinear, dual=dual), X, y, codebook)
    return found


def _logistic_estimators(n_unknowns: int, C: float, fit_intercept: bool) -> dict[str, Callable]:
    options = {"C": C, "fit_intercept": fit_intercept, "max_iter": UNLIMITED}
    names = ["newton-cg", "lbfgs", *(["newton-cholesky"] if n_unknowns <= MOST_UNKNOWNS else [])]
    found = {f"scikit-learn {name}": partial(LogisticRegression, solver=name, **options) for name in names}
    return {**found, "intelex lbfgs": partial(sklearnex.linear_model.LogisticRegression, **options)}


def _all_classes(make, X, y, tol):
    fitted = make(tol=tol).fit(X, y)
    return fitted.coef_.T, fitted.intercept_


def _machines(make, X, y, codebook, tol):
    """A machine per thread: quicker than scikit-learn's own wrappers, which start processes."""

    def fit(code):
        signs = code[y]
        fitted = make(tol=tol).fit(*((X, signs) if signs.all() else (X[signs != 0], signs[signs != 0])))
        return np.append(fitted.coef_[0], fitted.intercept_) if fitted.fit_intercept else fitted.coef_[0]

    stacked = np.transpose(_on_threads(fit, codebook, THREADS))
    return stacked[:-1], stacked[-1]


def _on_threads(fit, codebook, threads: int) -> list:
    with threadpool_limits(THREADS // min(threads, len(codebook)), user_api="blas"):
        return Parallel(threads, prefer="threads")(map(delayed(fit), codebook))


def _kernel_solvers(case: Case, X, y, codebook, kernel: dict) -> dict[str, Callable]:
    options = {"C": case.C, "cache_size": 1000, **kernel}
    intelex, libsvm = partial(sklearnex.svm.SVC, **options), partial(SVC, **options)
    if case.reduction == "one_vs_one":
        first = partial(_kernel_pairs, intelex, X, y, codebook)
    else:
        first = partial(_kernel_machines, intelex, X, y, codebook, 1)  # it has threads of its own
    return {"intelex SVC": first, "LIBSVM": partial(_kernel_machines, libsvm, X, y, codebook, THREADS)}


def _kernel_machines(make, X, y, codebook, threads, tol):
    def fit(code):
        members = np.flatnonzero(code[y])
        fitted = make(tol=tol).fit(X[members], code[y][members])
        return members[fitted.support_], fitted.dual_coef_[0], fitted.intercept_[0]

    supports, betas, intercepts = zip(*_on_threads(fit, codebook, threads), strict=True)
    return _coefficients(supports, betas, len(y)), np.array(intercepts)


def _kernel_pairs(make, X, y, codebook, tol):
    """All pairs in one call. A support vector has a coefficient against each other class."""
    fitted = make(tol=tol).fit(X, y)
    by_class = [np.flatnonzero(y[fitted.support_] == label) for label in range(codebook.shape[1])]
    all_betas, supports, betas = fitted.dual_coef_, [], []
    for first, second in zip(codebook.argmax(axis=1), codebook.argmin(axis=1), strict=True):
        supports.append(fitted.support_[np.append(by_class[first], by_class[second])])
        betas.append(np.append(all_betas[second - 1, by_class[first]], all_betas[first, by_class[second]]))
    return _coefficients(supports, betas, len(y)), fitted.intercept_


def _coefficients(supports, betas, n_rows: int) -> sparse.csc_array:
    starts = np.cumsum([0, *map(len, supports)])
    return sparse.csc_array((np.concatenate(betas), np.concatenate(supports), starts), (n_rows, len(betas)))
