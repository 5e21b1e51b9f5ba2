import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from manyway.errors import InvalidInput
from manyway.model.file.archive import load_model, save_model
from tests.training.jobs import STRATEGIES, fit, predict, rows_of, table_of

PRIVACY = {"private": "who"}


def people(n_rows=600, seed=0, spread=0.0):
    """`who` shifts two features. With `spread` it also sets how widely the telling one scatters."""
    random = np.random.default_rng(seed)
    labels, who = random.integers(2, size=(2, n_rows))
    rows = random.normal(size=(n_rows, 4))
    rows[:, 0] = 4 * labels + rows[:, 0] * (1 - spread * who)
    rows[:, :2] += 3 * who[:, None]
    rows[:, 1] -= 0.9 * (rows[:, 1] - 3 * who)
    return rows, labels, who


def fitted(n_rows=600, spread=0.0, privacy=PRIVACY, **spec):
    rows, labels, who = people(n_rows, spread=spread)
    return fit(table_of(rows, labels, who=who), privacy=privacy, **spec)


def transformed(model, rows):
    return model.transform(model.schema.read_rows(rows_of(rows))).rows


def outside_adversary(model, spread=0.0):
    rows, _, who = people(3000, seed=1, spread=spread)
    shared = transformed(model, rows)
    trees = HistGradientBoostingClassifier(max_iter=30).fit(shared[:2000], who[:2000])
    return trees.score(shared[2000:], who[2000:])


def test_the_target_stays_and_the_private_label_goes():
    model = fitted()
    audit = model.report.privacy
    assert model.report.accuracy > 0.93
    assert min(audit.before.linear, audit.before.nonlinear) > 0.95
    assert outside_adversary(model) < 0.57
    assert not audit.leaks and "not proof" in audit.summary
    assert "who" not in [column.name for column in model.schema.inputs]


def test_the_default_holds_where_a_linear_filter_leaks_and_says_so():
    linear, default = (fitted(3000, 0.85, privacy) for privacy in (PRIVACY | {"filter": "linear"}, PRIVACY))
    leak = outside_adversary(linear, 0.85)
    assert leak > 0.6
    assert linear.report.privacy.stored.nonlinear > leak - 0.03
    assert linear.report.privacy.summary in linear.report.warnings
    assert outside_adversary(default, 0.85) < 0.57
    assert default.report.accuracy > 0.93


def test_rho_moves_the_trade_off():
    """The target is best told by a feature that also tells `who`."""
    random = np.random.default_rng(0)
    labels, who = random.integers(2, size=(2, 1500))
    rows = random.normal(size=(1500, 2)) + np.column_stack([3 * labels + 2 * who, 0.7 * labels])
    low, high = (
        fit(table_of(rows, labels, who=who), privacy=PRIVACY | {"rho": rho, "filter": "linear"}).report
        for rho in (0.01, 100)
    )
    assert high.accuracy > low.accuracy + 0.1
    assert high.privacy.after.linear > low.privacy.after.linear + 0.05


@pytest.mark.parametrize("kind", ["linear", "network"])
@pytest.mark.parametrize(
    ("optimizer", "init"),
    [("alternating", "random"), ("kiwiel", "pca"), ("alternating", "privacy_lda"), ("kiwiel", "erasure")],
)
def test_every_filter_optimiser_and_start_hides_and_tells(kind, optimizer, init):
    model = fitted(
        privacy=PRIVACY | {"filter": kind, "optimizer": optimizer, "init": init}, validation="holdout"
    )
    assert model.report.accuracy > 0.88
    assert outside_adversary(model) < 0.62


@pytest.mark.parametrize("strategy", [*STRATEGIES[1::3], "auto"], ids=str)
def test_any_strategy_sits_behind_the_filter_and_is_stored(strategy, tmp_path):
    model, (rows, labels, _) = fitted(200, strategy=strategy), people(seed=1)
    with (tmp_path / "model").open("wb") as file:
        save_model(model, file)
    assert np.mean(predict(load_model(tmp_path / "model"), rows).codes == labels) > 0.9


def test_each_fold_has_its_own_filter():
    """One fitted on all rows would have learned these random labels."""
    random = np.random.default_rng(0)
    labels, who = random.integers(2, size=(2, 200))
    assert (
        fit(table_of(random.normal(size=(200, 150)), labels, who=who), privacy=PRIVACY).report.accuracy < 0.62
    )


def test_without_validation_there_is_still_an_audit_on_held_out_rows():
    report = fitted(validation="none").report
    assert (report.source, report.privacy.rows) == ("training", 120)


def test_rows_of_a_class_that_weighs_nothing_are_hidden_too():
    rows, labels, who = people()
    labels[::5] = 2
    model = fit(table_of(rows, labels, who=who), privacy=PRIVACY | {"dimensions": 1}, class_weight={"2": 0})
    assert outside_adversary(model) < 0.57


def test_text_is_filtered_too():
    random = np.random.default_rng(0)
    labels, who = random.integers(2, size=(2, 300))
    filler = ["".join(random.choice(list("abcdefghijklmnop"), 7)) for _ in range(300)]
    notes = [
        " ".join([["sad", "glad"][label], ["north", "south"][person], *random.choice(filler, 4)])
        for label, person in zip(labels, who, strict=True)
    ]
    report = fit(
        table_of(np.empty((300, 0)), labels, note=notes, who=who), privacy=PRIVACY, validation="holdout"
    ).report
    assert report.accuracy > 0.9
    assert report.privacy.before.linear > 0.9 > 0.7 > report.privacy.after.nonlinear


def test_noise_differs_on_every_call_whatever_the_seed_and_spares_predictions():
    model, rows = fitted(privacy=PRIVACY | {"epsilon": 5}), people(50)[0]
    assert not np.array_equal(transformed(model, rows), transformed(model, rows))
    assert np.array_equal(predict(model, rows).scores, predict(model, rows).scores)


@pytest.mark.parametrize(
    ("private", "cause"), [("labels", "both name"), ("nobody", "no column"), ("x0", "different values")]
)
def test_a_private_column_must_be_one_of_classes(private, cause):
    with pytest.raises(InvalidInput, match=cause):
        fitted(privacy={"private": private})


def test_the_attack_on_the_stored_filter_is_reported_apart():
    """With more features than rows, a filter's own rows give away what new rows do not."""
    random = np.random.default_rng(0)
    who = np.arange(120) % 2
    labels = np.where(random.random(120) < 0.1, 1 - who, who)
    table = table_of(random.normal(size=(120, 200)), labels, who=who)
    audit = fit(table, privacy={"private": "who"}).report.privacy
    assert max(audit.after.linear, audit.after.nonlinear) < 0.6 < 0.65 < audit.stored.nonlinear
    assert audit.leaks and "for training rows" in audit.summary
