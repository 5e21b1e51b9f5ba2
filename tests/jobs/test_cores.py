import pytest

from manyway.jobs.cores import available_cores, cpu_quotas


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"cpu.max": "max 100000"}, []),
        ({"cpu.max": "100000 100000\n"}, [1.0]),
        ({"own": "0::/a/b", "a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, [1.5]),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [2.0]),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_quotas_are_read_from_control_groups(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quotas(tmp_path, tmp_path / "own") == expected


@pytest.mark.parametrize("quota", [0.5, 1.0, 1.5])
def test_threads_fit_a_small_quota(monkeypatch, quota):
    monkeypatch.setattr("manyway.jobs.cores.cpu_quotas", lambda *_: [quota])
    assert available_cores() == 1
