"""Installs conda-forge packages. Arguments: PREFIX DOWNLOADS PACKAGE..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix, downloads, *packages):
    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=Path(downloads, "index")),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=Path(downloads), show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# Skip the interpreter's shutdown, which can race with rattler's own threads.
os._exit(0)
