"""What a disk can do, and opening a SQLite database to suit it."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

import psutil

_LOCAL_TYPES = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs", "nilfs2"),
    *("tmpfs", "ramfs", "rootfs", "overlay", "aufs"),
    *("apfs", "hfs", "ufs", "ffs"),
    *("ntfs", "ntfs3", "refs", "exfat", "vfat", "msdos", "fat", "fat32"),
}
# Options of Lustre, NFS and CIFS.
_PRIVATE_LOCKS = {"localflock", "nolock", "local_lock=all", "local_lock=flock", "local_lock=posix", "nobrl"}


def _mount_of(path: Path) -> Any:
    """Return the innermost mount that holds an absolute path, or None."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)


def has_private_locks(path: Path) -> bool:
    """Whether a network disk is mounted so that other machines do not see this one's locks."""
    mount = _mount_of(path)
    return mount is not None and not _PRIVATE_LOCKS.isdisjoint(mount.opts.split(","))


def is_local(path: Path) -> bool:
    """Whether an absolute path is on a disk of a type known to be on this machine."""
    nearest = _mount_of(path)
    if nearest is None or nearest.fstype.lower() not in _LOCAL_TYPES:
        return False
    is_mapped_share = bool(path.drive) and "remote" in nearest.opts.split(",")  # it has its server's type
    return not is_mapped_share


def connect_database(uri: str, **options: Any) -> sqlite3.Connection:
    """Open the database at a URI that has a query. On a disk without locks, SQLite locks it by making a folder."""
    connection: sqlite3.Connection = sqlite3.connect(uri, uri=True, **options)
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:  # any other shows again at the first use
        if error.sqlite_errorname in ("SQLITE_IOERR_LOCK", "SQLITE_IOERR_RDLOCK"):
            connection.close()
            connection = sqlite3.connect(f"{uri}&vfs=unix-dotfile", uri=True, **options)
    return connection


def unlock_database(path: Path) -> None:
    """Remove the folder by which SQLite locked a database, which a killed process leaves behind."""
    with contextlib.suppress(OSError):
        Path(f"{path}.lock").rmdir()
