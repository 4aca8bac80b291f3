"""Writing files whole or not at all."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def write_file(path: Path, data: bytes) -> None:
    """Writes beside the path and renames. A replaced file keeps its permissions and its owner.

    A symbolic link stays a link, and the file that it leads to is replaced.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if old and not stat.S_ISREG(old.st_mode):  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = Path(os.path.realpath(path))
    partial = path.with_name(f".whisperlite-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if old:  # before the data, which may be private
                with suppress(OSError, AttributeError):  # needs rights, and is not on Windows
                    os.chown(partial, -1, old.st_gid)
                    os.chown(partial, old.st_uid, -1)
                with suppress(OSError):  # FAT has no permissions
                    partial.chmod(stat.S_IMODE(old.st_mode))
            file.write(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
