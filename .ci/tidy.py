"""Runs clang-tidy in parallel, and skips what has passed with the very same inputs.

Parsing library headers is three quarters of clang-tidy's time, so the sources of a folder are
joined and checked as one. Joining their text, unlike including them, keeps the checks that look
only at the main file. A header is checked through the given sources that include it, or by itself
if none does.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = [
    "clang-tidy-22",
    "--quiet",
    # The build's compiler is the judge of compiler warnings.
    "--extra-arg=-w",
]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "troupe" / "clang-tidy"
# Any macro directive makes readability-duplicate-include forget the includes before it.
BETWEEN_FILES = "#undef TROUPE_NEXT_FILE"

Command = tuple[str, ...]


@functools.cache
def content_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def linter_version() -> str:
    report = subprocess.check_output([CLANG_TIDY[0], "--version"], text=True)
    return next(line for line in report.splitlines() if "version" in line)


def without_files(command: str) -> Command:
    """Drops the source, the output, and the precompiled header, which only GCC can read."""
    kept = []
    words = iter(shlex.split(command))
    for word in words:
        if word in ("-c", "-o", "-include"):
            next(words)
        elif word not in ("-Winvalid-pch", "-fpch-preprocess"):
            kept.append(word)
    return tuple(kept)


def read_commands(build: Path) -> dict[Path, Command]:
    commands: dict[Path, Command] = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        sources = [entry["file"]]
        if Path(entry["file"]).parent.name == "Unity":
            text = Path(entry["file"]).read_text(encoding="utf-8")
            sources = re.findall(r'#include "(.*)"', text)
        commands |= dict.fromkeys(map(Path, sources), without_files(entry["command"]))
    return commands


def nearest_command(file: Path, commands: dict[Path, Command]) -> Command:
    if file in commands:
        return commands[file]
    return commands[max(commands, key=lambda source: len(os.path.commonpath([source, file])))]


class Unit:
    """Files of one folder and one command, joined under `scratch` beside their settings."""

    def __init__(self, files: list[Path], command: Command, scratch: Path) -> None:
        self.command = command
        mirror = Path(tempfile.mkdtemp(dir=scratch))
        self.joined = mirror / files[0].relative_to(ROOT)
        self.joined.parent.mkdir(parents=True)
        folders = [folder for folder in files[0].parents if folder.is_relative_to(ROOT)]
        settings = [path for folder in folders if (path := folder / ".clang-tidy").exists()]
        for path in settings:
            shutil.copy(path, mirror / path.relative_to(ROOT))

        lines = []
        self.origins = []
        for file in files:
            own_lines = [*file.read_text(encoding="utf-8").split("\n"), BETWEEN_FILES]
            lines += own_lines
            self.origins += [f"{file}:{number + 1}" for number in range(len(own_lines))]
        self.joined.write_text("\n".join(lines), encoding="utf-8")

        self.headers = self.find_headers()
        self.inputs = {*files, *settings, *self.headers}

    def find_headers(self) -> set[Path]:
        """Empty if one is missing, which clang-tidy will then report."""
        command = [*self.command, "-M", str(self.joined)]
        rule = subprocess.run(command, capture_output=True, text=True, check=False)
        names = re.findall(r"(?:\\ |[^\s\\])+", rule.stdout)[2:]
        return {Path(name.replace("\\ ", " ")) for name in names}

    def digest(self) -> str:
        facts = [linter_version(), *CLANG_TIDY, *self.command]
        facts += [f"{path} {content_digest(path)}" for path in self.inputs]
        # Without the root, another checkout of the same files shares the result.
        text = "\n".join(sorted(fact.replace(str(ROOT), "") for fact in facts))
        return hashlib.sha256(text.encode()).hexdigest()

    def passes(self) -> bool:
        record = PASSED / self.digest()
        if record.exists():
            return True
        command = [*CLANG_TIDY, str(self.joined), "--", *self.command[1:]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(self.with_true_places(result.stdout + result.stderr), end="", flush=True)
            return False
        PASSED.mkdir(parents=True, exist_ok=True)
        record.touch()
        return True

    def with_true_places(self, report: str) -> str:
        place = re.escape(str(self.joined)) + r":(\d+)"
        report = re.sub(place, lambda match: self.origins[int(match[1]) - 1], report)
        if "redefinition" in report or "ambiguous" in report:
            report += (
                "A folder's sources are compiled as one, so their private names must differ.\n"
            )
        # The numbers beside quoted lines are those of the joined file.
        return re.sub(r"(?m)^ *\d+(?= \|)", lambda match: " " * len(match[0]), report)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()

    commands = read_commands(arguments.build)
    files = sorted(file.resolve() for file in arguments.files)
    groups: dict[tuple[Path, Command], list[Path]] = defaultdict(list)
    for file in files:
        if file.suffix == ".cpp":
            is_program = "\nint main(" in file.read_text(encoding="utf-8")
            place = file if is_program else file.parent
            groups[place, nearest_command(file, commands)].append(file)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:

        def join(members: list[Path]) -> Unit:
            return Unit(members, nearest_command(members[0], commands), Path(scratch))

        units = list(pool.map(join, groups.values()))
        covered = {path for unit in units for path in unit.inputs}
        units += pool.map(join, [[file] for file in files if file not in covered])
        # The slowest go first, so that no core is left alone with one of them at the end.
        units.sort(key=lambda unit: len(unit.inputs), reverse=True)
        results = list(pool.map(Unit.passes, units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
