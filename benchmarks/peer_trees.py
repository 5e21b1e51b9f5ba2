"""LightGBM, XGBoost and CatBoost through their native APIs. This runs in their own environment.

The settings are those of the figures recorded with the tables. Each is imported only when it is asked for, so
that a process holds one OpenMP runtime.
"""

import ctypes
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.data import SETS, Data, load, table_file
from benchmarks.objectives import log_loss
from benchmarks.timing import BATCH_ROWS, THREADS, best_time, median_time

MOST_ROUNDS = 20_000


class Booster:
    """Fitting is timed from arrays, with binning. Predictions are margins of the best round."""

    def __init__(self, data: Data, categories: list[int]) -> None:
        X, X_held, y, y_held = train_test_split(
            data.X, data.y, test_size=0.15, stratify=data.y, random_state=0
        )
        self.categories, self.n_classes, self.n_columns = categories, int(data.y.max()) + 1, X.shape[1]
        self.fitted, self.held_out = (self.rows(X), y), (self.rows(X_held), y_held)

    def rows(self, X: np.ndarray):
        return np.ascontiguousarray(X)

    def fit_within(self, limit: float) -> None:
        self.deadline, self.was_stopped = time.perf_counter() + limit, False
        self.fit()

    def is_late(self) -> bool:
        self.was_stopped = time.perf_counter() > self.deadline
        return self.was_stopped

    def fit(self) -> None:
        raise NotImplementedError

    def predictor(self, threads: int) -> Callable:
        raise NotImplementedError

    def row_predictor(self) -> Callable:
        return self.predictor(1)


class LightGbm(Booster):
    def __init__(self, *arguments) -> None:
        import lightgbm

        super().__init__(*arguments)
        self.library = lightgbm

    def fit(self) -> None:
        lightgbm = self.library

        def stop_if_late(state) -> None:
            if self.is_late():
                raise lightgbm.EarlyStopException(state.iteration, state.evaluation_result_list)

        settings = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.8, "lambda_l2": 1}
        if self.n_classes > 2:
            settings |= {"objective": "multiclass", "num_class": self.n_classes}
        fitted = lightgbm.Dataset(*self.fitted, categorical_feature=self.categories)
        self.model = lightgbm.train(
            settings | {"num_threads": THREADS, "verbosity": -1},
            fitted,
            MOST_ROUNDS,
            [fitted.create_valid(*self.held_out)],
            keep_training_booster=True,  # Else it goes through a text copy of the model.
            callbacks=[lightgbm.early_stopping(30, verbose=False), stop_if_late],
        )

    def predictor(self, threads: int) -> Callable:
        return partial(self.model.predict, raw_score=True, num_threads=threads)

    def row_predictor(self) -> Callable:
        """Its C API has a path for one row, which `predict` does not take."""
        api, prepared, raw_score, float32 = self.library.basic._LIB, ctypes.c_void_p(), 1, 0
        options = raw_score, 0, self.model.best_iteration, float32, self.n_columns, b"num_threads=1"
        if api.LGBM_BoosterPredictForMatSingleRowFastInit(
            self.model._handle, *options, ctypes.byref(prepared)
        ):
            raise RuntimeError(api.LGBM_GetLastError())
        length, margins = ctypes.byref(ctypes.c_int64()), (ctypes.c_double * self.n_classes)()
        return lambda row: api.LGBM_BoosterPredictForMatSingleRowFast(
            prepared, row.tobytes(), length, margins
        )


class XgBoost(Booster):
    def __init__(self, *arguments) -> None:
        import xgboost

        super().__init__(*arguments)
        self.library = xgboost

    def fit(self) -> None:
        xgboost, stop_if_late = self.library, self.library.callback.TrainingCallback()
        stop_if_late.after_iteration = lambda *_: self.is_late()
        settings = {"objective": "binary:logistic", "eta": 0.1, "colsample_bytree": 0.8}
        if self.n_classes > 2:
            settings |= {"objective": "multi:softprob", "num_class": self.n_classes}
        types = ["c" if column in self.categories else "q" for column in range(self.n_columns)]
        matrix = partial(
            xgboost.QuantileDMatrix, feature_types=types, enable_categorical=True, nthread=THREADS
        )
        fitted = matrix(*self.fitted)
        self.model = xgboost.train(
            settings | {"nthread": THREADS, "verbosity": 0},
            fitted,
            MOST_ROUNDS,
            evals=[(matrix(*self.held_out, ref=fitted), "held_out")],
            verbose_eval=False,
            callbacks=[xgboost.callback.EarlyStopping(rounds=20), stop_if_late],
        )

    def predictor(self, threads: int) -> Callable:
        model = self.model[: int(self.model.attr("best_iteration") or 0) + 1]
        model.set_param("nthread", threads)
        return partial(model.inplace_predict, predict_type="margin", validate_features=False)


class CatBoost(Booster):
    def __init__(self, *arguments) -> None:
        import catboost

        super().__init__(*arguments)
        self.library = catboost

    def rows(self, X: np.ndarray):
        """It takes no floats as levels."""
        if not self.categories:
            return super().rows(X)
        return (
            pd.DataFrame(X)
            .fillna(dict.fromkeys(self.categories, -1))
            .astype(dict.fromkeys(self.categories, int))
        )

    def after_iteration(self, _) -> bool:
        return not self.is_late()

    def fit(self) -> None:
        pool = partial(self.library.Pool, cat_features=self.categories, thread_count=THREADS)
        self.model = self.library.CatBoostClassifier(
            one_hot_max_size=255, thread_count=THREADS, allow_writing_files=False, logging_level="Silent"
        ).fit(pool(*self.fitted), eval_set=pool(*self.held_out), early_stopping_rounds=30, callbacks=[self])

    def predictor(self, threads: int) -> Callable:
        return partial(self.model.predict, prediction_type="RawFormulaVal", thread_count=threads)


BOOSTERS = {"LightGBM": LightGbm, "XGBoost": XgBoost, "CatBoost": CatBoost}


def measure(peer: str, name: str, limit: float) -> dict:
    data, categories = (load(name), []) if name in SETS else _coded_table(name)
    booster = BOOSTERS[peer](data, categories)
    seconds, _ = best_time(lambda: booster.fit_within(limit))
    predict, batch = booster.predictor(THREADS), booster.rows(data.X_test[:BATCH_ROWS])
    margins = predict(booster.rows(data.X_test))
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros_like(margins), margins])
    return {
        "stopped": booster.was_stopped,
        "loss": log_loss(margins, data.y_test),
        "fit": seconds,
        "batch": best_time(lambda: predict(batch))[0],
        "row": median_time(
            booster.row_predictor(), lambda at: booster.rows(data.X_test[at]), len(data.y_test)
        ),
    }


def _coded_table(name: str) -> tuple[Data, list[int]]:
    """With levels as numbers, since peers are quicker on arrays; and the columns that hold levels."""
    train, test = (pd.read_parquet(table_file(name, part)) for part in ("train", "test"))
    frame, n_rows = pd.concat([train, test], ignore_index=True), len(train)
    y = pd.factorize(frame.pop("target"), sort=True)[0]
    words = frame.select_dtypes(exclude=["number", "bool"]).columns
    for column in words:
        codes = pd.Index(train[column].dropna().unique()).sort_values().get_indexer(frame[column])
        frame[column] = np.where(codes < 0, np.nan, codes)
    X = frame.to_numpy(np.float32, na_value=np.nan)
    return Data(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]), frame.columns.get_indexer(words).tolist()
