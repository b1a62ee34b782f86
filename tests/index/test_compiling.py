import os
import subprocess
import sys

MODULE = """
from shingle_index.compiling import compiled, popcount

@compiled
def ones(word):
    return popcount(word)
"""


def run(folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    command = [sys.executable, "-c", "import loops; print(loops.ones(0b1011))"]
    done = subprocess.run(
        command, cwd=folder, env=inherited | variables, capture_output=True, text=True, check=True
    )
    assert done.stdout == "3\n"
    return "Compiling" in done.stderr


def test_compilation_is_announced_once_where_the_package_cannot_be_written(tmp_path):
    (tmp_path / "loops.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()  # unlike permissions, this stops root too
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    assert [run(tmp_path, **home), run(tmp_path, **home)] == [True, False]
    assert run(tmp_path, **dict.fromkeys(home, str(tmp_path / "loops.py")))  # no cache at all


def test_a_full_disk_under_the_cache_costs_only_the_cache(tmp_path):
    cap = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    (tmp_path / "loops.py").write_text(f"{cap}\n{MODULE}")
    assert [run(tmp_path), run(tmp_path)] == [True, True]
