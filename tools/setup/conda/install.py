"""Installs packages from conda-forge into a folder, on a machine that has no conda client."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

import rattler  # type: ignore[import-not-found, unused-ignore]


async def install(specs: list[str], prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", type=Path, help="a file with one package a line")
    parser.add_argument("prefix", type=Path)
    arguments = parser.parse_args()
    try:
        asyncio.run(install(arguments.specs.read_text().splitlines(), arguments.prefix))
    # Its errors share no base class.
    except Exception as error:
        print(f"conda-forge: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    # Rattler's threads may abort an interpreter that is shutting down.
    os._exit(main())
