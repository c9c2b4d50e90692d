"""Links in an evaluation's folder, also without symbolic links, which Windows allows only with a privilege."""

import filecmp
import os
import shutil
import sys
from pathlib import Path

from metaopt.errors import UsageError


class Links:
    """The links made for one evaluation.

    Where no symbolic link can be made, a folder gets a junction and a file a hard link. The last resort is a copy.
    """

    def __init__(self) -> None:
        self.stand_ins: set[Path] = set()  # those that are no symbolic links, and look like files or folders
        self._copies: dict[Path, Path] = {}  # each with what it is a copy of
        self._copied_times: dict[Path, int] = {}  # for each file in them, its time of change when it was made

    def make(self, path: Path, target: Path) -> None:
        """Make `path` stand for `target`, which if relative starts from the folder that holds `path`."""
        original = path.parent / target
        try:
            path.symlink_to(target, target_is_directory=original.is_dir())
        except OSError:
            if os.path.lexists(path):
                raise
            if original.exists():
                self._make_other(path, original.resolve())

    def write_back(self) -> None:
        """Give the originals the files that were changed or made in their copies, as a link would have."""
        for copy, original in self._copies.items():
            for file in _files(copy):
                target = original / file.relative_to(copy)
                if self._is_written(file, target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, target)

    def _make_other(self, path: Path, original: Path) -> None:
        """Make a junction or a hard link, or else a copy."""
        self.stand_ins.add(path)
        try:
            if original.is_dir():
                _make_junction(path, original)
            else:
                path.hardlink_to(original)
        except OSError:
            self._copy(path, original)

    def _copy(self, path: Path, original: Path) -> None:
        """Copy a file or a folder, and note the state of the copy."""
        if path.resolve().is_relative_to(original):
            raise UsageError(f"no link to {original} can be made in {path.parent}; give the program its absolute path")
        if original.is_dir():
            shutil.copytree(original, path, ignore_dangling_symlinks=True)
        else:
            shutil.copy2(original, path)
        self._copies[path] = original
        self._copied_times |= {file: file.stat().st_mtime_ns for file in _files(path)}

    def _is_written(self, file: Path, original: Path) -> bool:
        """Whether the program wrote to a file of a copy, so that it now differs from the original."""
        if file.stat().st_mtime_ns == self._copied_times.get(file):
            return False
        return not original.exists() or not filecmp.cmp(file, original, shallow=False)


def _files(path: Path) -> list[Path]:
    """Return the file at this path, or all the files in the folder there."""
    return [one for one in (path, *path.rglob("*")) if one.is_file()]


def _make_junction(path: Path, folder: Path) -> None:
    """Make the kind of link to a folder that Windows allows every user."""
    if sys.platform == "win32":
        import _winapi

        _winapi.CreateJunction(str(folder), str(path))
    else:
        raise OSError("only Windows has junctions")
