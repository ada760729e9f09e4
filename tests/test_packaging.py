"""The installed package, outside the checkout and beside a user's own flows.py and tasks.py."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import lvqfro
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


SERVING = """
import importlib.util, sys
import joblib
absent = ("prefect", "great_expectations", "numba", "pydantic", "imblearn")
assert not any(map(importlib.util.find_spec, absent))
row = joblib.load("row")
print(*(joblib.load(name).predict(row)[0] for name in sys.argv[1:]))
"""


def test_a_saved_model_needs_only_the_packages_that_the_docs_name(checkout, tmp_path):
    table = pd.read_csv(HYPOTHYROID)
    lvqfro.run(table, "diagnosis", tmp_path / "out", method="joint", evaluate=False)
    row = table[table.diagnosis == table.diagnosis.mode()[0]][:1]
    joblib.dump(row.to_dict("list"), tmp_path / "row")
    joblib.dump(lvqfro.train(tmp_path / "out"), tmp_path / "best")
    joblib.dump(lvqfro.train(tmp_path / "out", model=LogisticRegression()), tmp_path / "own")
    shutil.rmtree(tmp_path / "out")

    page = (ROOT / "docs" / "models.md").read_text()
    names = re.search(r"^pip install ([a-z -]+)$", page, re.MULTILINE)[1].split()
    pinned = [f"{name}=={metadata.version(name)}" for name in names]
    venv.create(tmp_path / "image")
    python = tmp_path / "image" / "bin" / "python"
    uv = [ROOT / ".venv" / "bin" / "uv", "pip", "install", "--system-certs", "--python", python]
    call(*uv, *pinned, cwd=tmp_path)
    call(*uv, "--no-deps", checkout, cwd=tmp_path)
    done = call(python, "-I", "-c", SERVING, "best", "own", cwd=tmp_path)
    assert done.stdout.split() == [row.diagnosis.item()] * 2
