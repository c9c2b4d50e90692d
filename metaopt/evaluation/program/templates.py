"""Files that are copied into each evaluation's folder, with the variables filled in."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from metaopt.errors import UsageError
from metaopt.evaluation.program.folders import is_plain_folder, with_entries
from metaopt.evaluation.program.placeholders import Placeholders

_ENCODING: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}  # so all other bytes stay as they are
_HEAD = 2**16  # bytes that show most binary files to be so


class Templates:
    """The template files and folders of a program. Paths inside them that are in `ignored` are left out.

    Texts with placeholders are read once, at the start. The other files are copied from where they are.
    """

    def __init__(self, paths: Iterable[Path], home: Path, placeholders: Placeholders, ignored: set[Path]) -> None:
        self._placeholders = placeholders
        self.copies: dict[Path, Path] = {}  # for each template, its relative path in an evaluation's folder
        self.used: set[str] = set()  # the variables that they name
        self._sources: dict[Path, Path] = {}  # every file and folder, by its relative path there
        self._texts: dict[Path, str] = {}  # likewise, of those with placeholders
        for given in paths:
            template = Path(os.path.abspath(home / given))
            relative = template.relative_to(home) if template.is_relative_to(home) else Path(template.name)
            self.copies[template] = relative
            for source in with_entries(template):
                if source == template or ignored.isdisjoint([source, *source.parents]):
                    self._add(source, relative / source.relative_to(template))

    def fill(self, folder: Path, values: Mapping[str, Any]) -> None:
        """Copy the templates into `folder`, with these values filled in."""
        for relative, source in self._sources.items():
            copy = folder / relative
            copy.parent.mkdir(parents=True, exist_ok=True)
            if relative in self._texts:
                copy.write_bytes(self._placeholders.fill(self._texts[relative], values).encode(**_ENCODING))
                shutil.copymode(source, copy)
            elif is_plain_folder(source) or (source in self.copies and source.is_dir()):
                copy.mkdir(exist_ok=True)
            elif source.is_file():
                shutil.copy2(source, copy)
            else:
                copy.symlink_to(self._link_target(source, folder))

    def _link_target(self, source: Path, folder: Path) -> Path:
        """Return where the link that stands for `source` leads. A link into a template leads to its copy."""
        real = source.resolve()
        if source.is_symlink():
            for template, relative in self.copies.items():
                if real.is_relative_to(template.resolve()):
                    return folder / relative / real.relative_to(template.resolve())
        return real

    def _add(self, source: Path, relative: Path) -> None:
        """Note a file or folder to copy, and keep its text if that has placeholders."""
        earlier = self._sources.setdefault(relative, source)
        if earlier != source:
            raise UsageError(f"the templates {earlier} and {source} would both be copied to {relative}")
        text = _text_with_braces(source) if source.is_file() else None
        if text is None:
            return
        names = self._placeholders.find(text, str(relative))
        if names is not None:
            self._texts[relative] = text
            self.used.update(names)


def _text_with_braces(source: Path) -> str | None:
    """Return a file's text, or None if it is binary or has no brace."""
    try:
        with source.open("rb") as file:
            head = file.read(_HEAD)
            if b"\0" in head:
                return None
            content = head + file.read()
    except OSError as error:
        raise UsageError(f"cannot read the template {source}: {error.strerror}") from None
    if b"\0" in content or b"{" not in content:
        return None
    return content.decode(**_ENCODING)
