"""What the scripts share: checking prerequisites, and a Python that has their packages.

This runs before anything is installed, so it uses the standard library alone.
"""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = (ROOT / ".python-version").read_text().strip()
# Bytecode is made when it is first needed, since most of what is installed is never imported.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

if not platform.python_version().startswith(f"{PYTHON}."):
    if not (other := shutil.which(f"python{PYTHON}")):
        sys.exit(f"Segue needs Python {PYTHON}: install it, so that python{PYTHON} is on the PATH.")
    os.execv(other, [other, *sys.orig_argv[1:]])
if sys.platform == "darwin" and platform.machine() != "arm64":
    sys.exit("On a Mac, Segue needs Apple silicon and an arm64 Python: numba has no other build.")


def require_java() -> str:
    """The path of a Java that can run Kafka."""
    java = shutil.which("java")
    if java:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', banner)
        if version and int(version[1]) >= 25:
            return java
    sys.exit("The broker needs Java 25 or later on the PATH: install a JRE, such as OpenJDK 25.")


def requirements(*extras: str) -> list[str]:
    """The project's dependencies, with those of these extras."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = project["optional-dependencies"]
    return project["dependencies"] + [line for extra in extras for line in optional[extra]]


def python_with(needed: list[str]) -> str:
    """A Python that has these requirements.

    That is the active virtual environment's if it has them all, and otherwise the one in
    `.venv`, which is made and filled as needed.
    """
    installed = {_name(package.name) for package in distributions()}
    is_users_own = sys.prefix not in (sys.base_prefix, str(VENV))
    if is_users_own and installed >= set(map(_name, needed)):
        return sys.executable
    python, record = VENV / "bin" / f"python{PYTHON}", VENV / "installed.txt"
    with one_at_a_time():
        done = record.read_text().splitlines() if record.exists() and python.exists() else []
        if not set(needed) <= set(done):
            print(f"Installing Python packages into {VENV} ...", file=sys.stderr)
            if not (python.exists() and (VENV / "bin" / "pip").exists()):
                venv = [sys.executable, "-m", "venv", "--clear", VENV]
                run_step("Making a virtual environment", *venv)
            install = [python, "-m", "pip", "install", "-q", "--no-compile"]
            run_step("Installing the packages", *install, *needed)
            record.write_text("\n".join(sorted({*done, *needed})))
    return str(python)


def run_step(what: str, *command: object) -> str:
    """Run a command for its output. A failure shows that output and ends the script."""
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stdout}{result.stderr}{what} failed.")
    return result.stdout


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Keep scripts that start together from installing over each other."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")
