from tests.soak import soak


def test_a_short_soak_on_sqlite(tmp_path):
    assert soak(tmp_path, n_kills=5)["jobs succeeded"] > 0


def test_a_short_soak_on_two_servers(tmp_path, store):
    assert soak(tmp_path, n_kills=5, store=store)["jobs succeeded"] > 0
