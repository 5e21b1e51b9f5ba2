"""Compile every solver, or load it from disk, before a user's job needs it."""

from typing import cast

import numpy as np
from scipy import sparse

from manyway.engine.codes.encoders import one_vs_rest
from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.svm import fit_kernel_machines
from manyway.engine.linear.binary.fit import fit_linear_machines
from manyway.engine.linear.crammer_singer import fit_crammer_singer
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.problem import Control, Problem
from manyway.engine.trees.fit import fit_trees
from manyway.engine.trees.machines import TreeMachines
from manyway.engine.trees.run import Boosting
from manyway.engine.trees.shap import tree_shap


def warm_up() -> None:
    labels, codebook = np.arange(60) % 3, one_vs_rest(3)
    narrow, wide = np.eye(3, dtype=np.float32)[labels], sparse.eye_array(60, dtype=np.float32, format="csr")
    for features in (narrow, wide):
        problem = Problem(features, labels, 3, np.ones(len(labels)))
        # The tolerance decides between float32 and float64, which are compiled apart.
        for tol in (1e-3, 1e-9):
            control = Control(tol=tol, max_iter=4)
            for C in (1.0, 1e3):
                fit_softmax(problem, C, True, control)
            fit_crammer_singer(problem, 1.0, True, control)
            for loss in ("logistic", "hinge"):
                fit_linear_machines(problem, codebook, loss, 1.0, True, control)
            fit_kernel_machines(problem, codebook, Kernel("rbf"), 1.0, control).machines.margins(features)
    for rows in (narrow, narrow.astype(np.float64), wide):
        problem = Problem(rows, labels, 3, np.ones(len(labels)))
        trees = fit_trees(problem, None, Boosting(0.1, 4, 1.0, 1.0, rounds=2), Control()).machines
        trees.margins(rows)
        trees.margins(rows[:1])
        tree_shap(cast(TreeMachines, trees), rows[:1], np.ones((1, 3)))
