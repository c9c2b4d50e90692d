"""A program's working folder. Evaluations that overlap must not write to each other's files."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from metaopt.errors import UsageError
from metaopt.evaluation.program.links import Links
from metaopt.evaluation.program.paths import named_paths, relocate

MAX_ENTRIES = 20_000  # of a folder that is copied or watched
_LARGEST_COPY = 2**22  # bytes; a larger file is linked to, and watched for changes
_TOOL_FOLDERS = (".git", "__pycache__")

Invocation = tuple[list[str], Path]  # a command's words, and the folder in which they mean what the user wrote
Snapshot = dict[Path, tuple[int, int]]  # the time of the last change, and the size


class TemplateFiller(Protocol):
    """What a `FreshFolder` needs of the templates."""

    copies: dict[Path, Path]

    def fill(self, folder: Path, values: Mapping[str, Any], links: Links) -> None: ...


class UserFolder:
    """The user's folder itself, for one evaluation at a time."""

    def __init__(self, home: Path) -> None:
        self.home = home

    @contextlib.contextmanager
    def enter(self, words: list[str], values: Mapping[str, Any]) -> Iterator[Invocation]:
        """Give the words and the folder for one evaluation."""
        yield words, self.home


class SharedPaths:
    """Paths that overlapping evaluations share, which must stay as they were when first seen.

    They are named relative to `home`. Changes to those in `ignored` do not count.
    """

    def __init__(self, home: Path, ignored: set[Path]) -> None:
        self.home = home
        self.ignored = ignored
        self.snapshots: dict[str, Snapshot] = {}

    def add(self, names: Iterable[str]) -> None:
        """Begin to watch these files and folders."""
        self.snapshots |= {name: self._snapshot(name) for name in names if name not in self.snapshots}

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """Check for changes after the `with` block, so that no value or failure counts that one may have spoilt."""
        try:
            yield
        finally:
            for name, before in self.snapshots.items():
                changed = [path for path, _ in self._snapshot(name).items() ^ before.items()]
                if changed:
                    deepest = max(changed, key=lambda path: len(path.parts))
                    raise UsageError(
                        f"{os.path.relpath(deepest, self.home)} changed during an evaluation, and parallel "
                        f"evaluations share {name}: "
                        "have the program write to its working folder, or give an absolute path to share it"
                    )

    def _snapshot(self, name: str) -> Snapshot:
        """Return the state of a file, or of a folder and all in it; empty if it cannot be read."""
        # A folder's time changes when a file in it is made or removed.
        skipped = self.ignored | {path.parent for path in self.ignored}
        try:
            paths = [path for path in with_entries(self.home / name) if path not in skipped]
            paths = [path for path in paths if self.ignored.isdisjoint(path.parents)]
            states = {path: path.stat() for path in paths if path.name not in _TOOL_FOLDERS and path.exists()}
        except OSError:
            return {}
        return {path: (state.st_mtime_ns, state.st_size) for path, state in states.items()}


class FreshFolder:
    """A new folder for each evaluation, with the templates in it.

    The command's other relative paths are shared, as is a script's folder. `shared` is None if no evaluations overlap.
    """

    def __init__(self, home: Path, shared: SharedPaths | None, templates: TemplateFiller | None) -> None:
        self.home = home
        self.shared = shared
        self.templates = templates

    @contextlib.contextmanager
    def enter(self, words: list[str], values: Mapping[str, Any]) -> Iterator[Invocation]:
        """Give the words and the folder for one evaluation, and remove the folder afterwards."""
        guard: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if self.shared is not None:
            self.shared.add(self._shared_names(words))
            guard = self.shared.guard()
        with guard, _temporary_folder(parent=None) as folder:
            links = Links()
            copies = {}
            if self.templates is not None:
                self.templates.fill(folder, values, links)
                copies = self.templates.copies
            relocated = relocate(words, self.home, folder, copies, links)
            try:
                yield relocated, folder
            finally:
                links.write_back()

    def _shared_names(self, words: list[str]) -> list[str]:
        """Return the relative paths that the words name, and the folder of a script among the first two."""
        script_folders = [Path(word).parent for word in words[:2] if os.path.isfile(self.home / word)]
        names = named_paths(words, self.home)
        names += [str(folder) for folder in script_folders if folder.name not in ("", "..")]
        return [name for name in names if not os.path.isabs(name)]


class CopiedFolder:
    """A copy of the files that the user's folder had when the run began. New files and added lines are brought back."""

    def __init__(self, home: Path, shared: SharedPaths) -> None:
        self.home = home
        self.shared = shared
        paths = [path for path in entries(home) if shared.ignored.isdisjoint([path, *path.parents])]
        paths.sort(key=Path.is_symlink)  # last, so that what they lead to is there
        self.names = [path.relative_to(home) for path in paths]
        self.linked = {name for name in self.names if self._is_linked(home / name)}
        shared.add(map(str, self.linked))

    @contextlib.contextmanager
    def enter(self, words: list[str], values: Mapping[str, Any]) -> Iterator[Invocation]:
        """Give the words and the folder for one evaluation, and afterwards bring back what it wrote."""
        self.shared.add(name for name in named_paths(words, self.home) if Path(name).parts[0] == "..")
        parent = self.home.parent if os.access(self.home.parent, os.W_OK) else None  # so that ../ means the same
        with self.shared.guard(), _temporary_folder(parent) as folder:
            links = Links()
            for name in self.names:
                self._copy(name, folder / name, links)
            before = {path: _log_content(path) for path in entries(folder, links.stand_ins)}
            program_and_script = [self._in_copy(word, folder) for word in words[:2]]
            try:
                yield [*program_and_script, *words[2:]], folder
            finally:
                links.write_back()
                for path in entries(folder, links.stand_ins):
                    _bring_back(path, self.home / path.relative_to(folder), before)

    def _in_copy(self, word: str, folder: Path) -> str:
        """Return the word, or the path of the copy if it is an absolute path into the user's folder."""
        path = Path(word)
        return str(folder / path.relative_to(self.home)) if path.is_relative_to(self.home) else word

    def _is_linked(self, path: Path) -> bool:
        """Whether the copies share this path and must watch it: it is a large file, or a link out of the folder."""
        if path.is_symlink():
            leads_out = not path.resolve().is_relative_to(self.home.resolve())
            return leads_out and not _is_virtual_environment(path)
        return path.is_file() and path.stat().st_size > _LARGEST_COPY

    def _copy(self, name: Path, copy: Path, links: Links) -> None:
        """Make one entry of the copy: a folder, a link within the copy, a file, or a link to the original."""
        source = self.home / name
        with contextlib.suppress(FileNotFoundError):  # deleted since
            if is_plain_folder(source):
                copy.mkdir()
            elif source.is_symlink() and source.resolve().is_relative_to(self.home.resolve()):
                links.make(copy, Path(os.path.relpath(source.resolve(), source.parent.resolve())))
            elif source.is_file() and name not in self.linked:
                shutil.copy2(source, copy)
            else:
                links.make(copy, source)


def _bring_back(path: Path, target: Path, before: dict[Path, bytes | None]) -> None:
    """Append to `target` the lines that an evaluation added to its copy at `path`, or copy a new file there."""
    if path.is_symlink() or not path.is_file():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    old = before.get(path, b"")
    new = _log_content(path)
    if old is not None and new is not None and new != old and new.startswith(old):
        with open(target, "ab") as file:
            file.write(new[len(old) :])
    elif path not in before and not os.path.lexists(target):
        shutil.copy2(path, target)


def _log_content(path: Path) -> bytes | None:
    """Return the content of a file that may be a log, as it is small and has whole lines of text; else None."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_COPY:
        return None
    content = path.read_bytes()
    has_whole_lines = not content or content.endswith(b"\n")
    return content if has_whole_lines and b"\0" not in content else None


@contextlib.contextmanager
def _temporary_folder(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".metaopt-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def entries(folder: Path, left_out: Container[Path] = ()) -> list[Path]:
    """All that is in a folder, parents first. Links, and the folders of tools, are not entered."""
    found = [path for path in folder.iterdir() if path not in left_out]
    for path in found:  # the list grows as it is read
        if is_plain_folder(path):
            with contextlib.suppress(FileNotFoundError):  # deleted since
                found += [inner for inner in path.iterdir() if inner not in left_out]
        if len(found) > MAX_ENTRIES:
            raise UsageError(
                f"{folder} holds over {MAX_ENTRIES:,} files, too many to copy or watch; name a "
                "smaller folder, or run the program in its own and give this one's absolute path to share it"
            )
    return found


def with_entries(path: Path) -> list[Path]:
    """Return the path and, if it is a folder, all that is in it."""
    return [path, *entries(path)] if path.is_dir() else [path]


def is_plain_folder(path: Path) -> bool:
    """Whether this is a folder to look into: not a link, a tool's folder or a virtual environment."""
    if not path.is_dir() or path.is_symlink():
        return False
    return path.name not in _TOOL_FOLDERS and not _is_virtual_environment(path)


def _is_virtual_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").exists()
