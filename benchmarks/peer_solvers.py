"""Every way the peers offer to reach an objective. Each takes a tolerance and gives (weights, intercepts)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import sklearnex.linear_model
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.cases import Case
from benchmarks.timing import THREADS

UNLIMITED = 10**6
# An explicit Hessian of more unknowns than this is never the fastest.
MOST_UNKNOWNS = 3000


def solvers(case: Case, X, y, codebook) -> dict[str, Callable]:
    """By name, the likeliest to win first, since the best so far sets the time limit of the rest."""
    if case.reduction == "softmax":
        n_classes = codebook.shape[1]
        estimators = _logistic_estimators(X.shape[1] * n_classes, case.C, fit_intercept=True)
        return {name: partial(_softmax, make, X, y) for name, make in estimators.items()}
    if case.loss == "logistic":
        liblinear = partial(LogisticRegression, solver="liblinear", C=case.C, max_iter=UNLIMITED)
        smooth = _logistic_estimators(X.shape[1], case.C, fit_intercept=False)
    else:
        liblinear, smooth = partial(LinearSVC, loss=case.loss, C=case.C, max_iter=UNLIMITED), {}
    # A column of ones makes the other solvers penalise the intercept as LIBLINEAR does.
    ones = np.ones((len(y), 1), X.dtype)
    extended = sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones])
    found = {name: partial(_machines, make, extended, y, codebook) for name, make in smooth.items()}
    for dual in (True, False) if sparse.issparse(X) else (False, True):
        name = f"LIBLINEAR {'dual' if dual else 'primal'}"
        found[name] = partial(_machines, partial(liblinear, dual=dual), X, y, codebook)
    return found


def _logistic_estimators(n_unknowns: int, C: float, fit_intercept: bool) -> dict[str, Callable]:
    options = {"C": C, "fit_intercept": fit_intercept, "max_iter": UNLIMITED}
    names = ["newton-cg", "lbfgs", *(["newton-cholesky"] if n_unknowns <= MOST_UNKNOWNS else [])]
    found = {f"scikit-learn {name}": partial(LogisticRegression, solver=name, **options) for name in names}
    return {**found, "intelex lbfgs": partial(sklearnex.linear_model.LogisticRegression, **options)}


def _softmax(make, X, y, tol):
    fitted = make(tol=tol).fit(X, y)
    return fitted.coef_.T, fitted.intercept_


def _machines(make, X, y, codebook, tol):
    """A machine per thread: quicker than scikit-learn's own wrappers, which start processes."""

    def fit(code):
        signs = code[y]
        fitted = make(tol=tol).fit(*((X, signs) if signs.all() else (X[signs != 0], signs[signs != 0])))
        return np.append(fitted.coef_[0], fitted.intercept_) if fitted.fit_intercept else fitted.coef_[0]

    with threadpool_limits(1 if len(codebook) > 1 else THREADS, user_api="blas"):
        stacked = np.transpose(Parallel(THREADS, prefer="threads")(map(delayed(fit), codebook)))
    return stacked[:-1], stacked[-1]
