"""The installed package, outside the checkout and beside a user's own flows.py and tasks.py."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.tables import HYPOTHYROID, ROOT

pytestmark = pytest.mark.slow


def call(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def checkout(tmp_path):
    """The source as a fresh repository, so that builds leave nothing in this one."""
    copy, clutter = tmp_path / "checkout", shutil.ignore_patterns("__pycache__")
    for folder in ("lvqfro", "flows", "tasks", "expectations"):
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=clutter)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    call("git", "init", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call(
        "git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "t", cwd=copy
    )
    return copy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs(checkout, tmp_path, origin):
    venv.create(environment := tmp_path / "environment")
    python = environment / "bin" / "python"
    (packages,) = environment.glob("lib/*/site-packages")
    requirement = f"git+{checkout.as_uri()}"
    pip = [sys.executable, "-m", "pip"]
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    call(*pip, "wheel", *offline, requirement if origin == "git" else checkout, cwd=tmp_path)
    call(*pip, "--python", python, "install", *offline, *tmp_path.glob("*.whl"), cwd=tmp_path)
    # Lends the dependencies. Their own .pth files, the editable install's too, are not followed.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def files(root):
        found = (
            os.path.join(d, f) for d, _, names in os.walk(root, followlinks=True) for f in names
        )
        return {os.path.relpath(path, root) for path in found if "__pycache__" not in path}

    assert files(packages / "lvqfro") == files(checkout / "lvqfro")
    assert not (packages / "flows").exists()

    (project := tmp_path / "project").mkdir()
    for name in ("flows", "tasks", "expectations"):
        (project / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")
    clean = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    clean |= {"PYTHONPATH": str(project), "PREFECT_HOME": str(tmp_path / "prefect")}
    options = ["--target", "diagnosis", "--output", "out", "--no-evaluate"]
    if origin == "git":  # the wheel covers Prefect's embedded server
        options.append("--direct")
    # Compiling the kernels for a new path takes half a minute, and other tests cover them.
    options += ["--method", "joint"]
    clean["NUMBA_DISABLE_JIT"] = "1"
    header, *rows = HYPOTHYROID.read_text().splitlines(keepends=True)
    (project / "few.csv").write_text("".join([header, *rows[::12]]))
    done = call(environment / "bin" / "lvqfro", "run", "few.csv", *options, cwd=project, env=clean)
    assert "Published version 1" in done.stdout
    assert "Traceback" not in done.stderr
