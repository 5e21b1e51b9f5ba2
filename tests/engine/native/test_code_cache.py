"""Compiled code on disk, tried in a copy of the package with one small function added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manyway

CALLEE = """
from manyway.engine.native.compiled import internal

@internal
def inner():
    return {}
"""
CALLER = """
from manyway.engine.native.compiled import compiled
from manyway.engine.extra.callee import inner

@compiled
def outer():
    return inner()
"""
CALL = "from manyway.engine.linear.caller import outer; print(outer(), len(outer.stats.cache_hits))"


class Install:
    def __init__(self, folder):
        self.folder, self.engine, self.home = folder, folder / "manyway" / "engine", folder / "home"
        source = Path(manyway.__file__).parent
        shutil.copytree(source, folder / "manyway", ignore=shutil.ignore_patterns("__pycache__"))
        (self.engine / "extra").mkdir()
        (self.engine / "linear" / "caller.py").write_text(CALLER)
        self.make_it_return(1)

    def make_it_return(self, number):
        (self.engine / "extra" / "callee.py").write_text(CALLEE.format(number))

    def make_read_only(self):
        """A file in the way stops root too, as permissions would not."""
        (self.engine / "__pycache__").touch()

    def call(self, prelude="", **environment):
        """The answer, and whether its code came from disk."""
        environment |= {"PYTHONPATH": str(self.folder), "HOME": str(self.home)}
        command = [sys.executable, "-B", "-c", prelude + CALL]
        answer, hits = subprocess.check_output(command, env=environment, cwd=self.folder).split()
        return int(answer), bool(int(hits))


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path / "install")


def test_a_change_in_a_called_function_is_compiled_and_old_code_does_not_pile_up(install):
    assert install.call() == (1, False)
    place = install.engine / "__pycache__"
    old = [place / f"manyway-{age:016x}" for age in range(1, 5)]
    for age, folder in enumerate([*old, place / "manyway-notes"], start=1):
        folder.mkdir()
        os.utime(folder, (1000 - age, 1000 - age))
    install.make_it_return(2)
    assert install.call() == (2, False)
    assert [folder.exists() for folder in old] == [True, False, False, False]
    assert (place / "manyway-notes").exists()


def test_the_same_sources_share_code_wherever_they_are_unless_numba_is_set_otherwise(install, tmp_path):
    shared = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert install.call(**shared) == (1, False)
    assert Install(tmp_path / "elsewhere").call(**shared) == (1, True)
    assert install.call(**shared, NUMBA_BOUNDSCHECK="1") == (1, False)


def test_a_read_only_install_uses_the_home_then_the_data_folder_then_no_disk(install, tmp_path):
    data = tmp_path / "data"
    as_server = f"from manyway.cli.startup import prepare; prepare(data_dir={str(data)!r}); "
    install.make_read_only()
    assert install.call(as_server) == (1, False)
    assert list(install.home.rglob("*.nbc")) and not data.exists()

    shutil.rmtree(install.home)
    install.home.touch()
    assert [install.call(as_server), install.call(as_server)] == [(1, False), (1, True)]
    assert list(data.rglob("*.nbc"))
    assert install.call() == (1, False)
