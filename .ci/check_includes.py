"""Checks that each folder includes only the folders it may, and that CAF stays in the actors."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Beside itself, what each folder may include.
MAY_INCLUDE = {
    "config": (),
    "engine": ("config",),
    "cluster": ("config", "engine/types"),
    "transport": ("config", "engine/types", "engine/ports", "engine/cache", "cluster/types"),
    "actors": ("config", "engine", "cluster", "transport", "caf"),
    "tools": ("config", "engine", "cluster", "transport", "actors"),
    "test": ("config", "engine", "cluster", "transport", "actors", "tools", "caf"),
}
# Other folders include these without the rest, so they must not bring the rest along.
SHARED_SUBFOLDERS = {
    "engine/types": ("config",),
    "engine/ports": ("config", "engine/types"),
    "engine/cache": ("config", "engine/types"),
    "cluster/types": ("config", "engine/types"),
}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def violations(file: PurePosixPath, text: str) -> Iterator[str]:
    rules = SHARED_SUBFOLDERS | MAY_INCLUDE
    folder = next((name for name in rules if file.is_relative_to(name)), None)
    if folder is None:
        yield f"{file}:1: C++ belongs in one of {', '.join(MAY_INCLUDE)}"
        return
    allowed = (folder, *rules[folder])
    for number, line in enumerate(text.splitlines(), start=1):
        match = INCLUDE.match(line)
        if match is None:
            continue
        included = PurePosixPath(match[2])
        is_ruled = included.parts[0] in (*MAY_INCLUDE, "caf")
        if ".." in included.parts or (match[1] == '"' and not is_ruled):
            yield f"{file}:{number}: give {included} from the repository's root, or in <>"
        elif is_ruled and not any(included.is_relative_to(name) for name in allowed):
            yield f"{file}:{number}: {folder} may include {', '.join(allowed)}, but not {included}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="relative to the repository's root")
    found = [
        violation
        for file in parser.parse_args().files
        for violation in violations(PurePosixPath(file), file.read_text(encoding="utf-8"))
    ]
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
