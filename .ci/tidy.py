"""Runs clang-tidy in parallel, and skips a source that has passed with the very same inputs.

A header is checked through the given sources that include it, or by itself if none does.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = [
    "clang-tidy-22",
    "--quiet",
    # The build's compiler is the judge of compiler warnings.
    "--extra-arg=-w",
]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "troupe" / "clang-tidy"


@dataclass(frozen=True)
class Unit:
    file: Path
    inputs: frozenset[Path] = frozenset()
    # Of all that decides the result. Absent where the build has no command for the file.
    digest: str | None = None


@functools.cache
def content_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def linter_version() -> str:
    report = subprocess.check_output([CLANG_TIDY[0], "--version"], text=True)
    return next(line for line in report.splitlines() if "version" in line)


def read_compile_commands(build: Path) -> dict[Path, list[str]]:
    """Maps each source to its command, less the output file."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        command = shlex.split(entry["command"])
        output = command.index("-o")
        commands[Path(entry["file"])] = command[:output] + command[output + 2 :]
    return commands


def describe(file: Path, command: list[str] | None) -> Unit:
    if command is None:
        return Unit(file)
    rule = subprocess.run([*command, "-M"], capture_output=True, text=True, check=False)
    if rule.returncode != 0:
        return Unit(file)
    names = re.findall(r"(?:\\ |[^\s\\])+", rule.stdout)[1:]
    inputs = {Path(name.replace("\\ ", " ")) for name in names}
    inputs |= {path for folder in file.parents if (path := folder / ".clang-tidy").exists()}
    facts = [linter_version(), *CLANG_TIDY, *command]
    # Without the root, another checkout of the same files shares the result.
    facts += sorted(f"{path} {content_digest(path)}".removeprefix(str(ROOT)) for path in inputs)
    digest = hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()
    return Unit(file, frozenset(inputs), digest)


def passes(unit: Unit, build: Path) -> bool:
    if unit.digest is not None and (PASSED / unit.digest).exists():
        return True
    result = subprocess.run(
        [*CLANG_TIDY, "-p", build, unit.file], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    if unit.digest is not None:
        PASSED.mkdir(parents=True, exist_ok=True)
        (PASSED / unit.digest).touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()

    commands = read_compile_commands(arguments.build)
    files = [file.resolve() for file in arguments.files]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        units = list(pool.map(lambda file: describe(file, commands.get(file)), files))
        included = {path for unit in units for path in unit.inputs - {unit.file}}
        units = [unit for unit in units if unit.file not in included]
        # The slowest go first, so that no core is left alone with one of them at the end.
        units.sort(key=lambda unit: len(unit.inputs), reverse=True)
        results = list(pool.map(lambda unit: passes(unit, arguments.build), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
