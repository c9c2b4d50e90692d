"""The paths that a command's words name, and keeping their meaning in another working folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from metaopt.evaluation.program.links import Links

_SEPARATORS = re.compile(r"""[\s=,;:'"()<>|&@]+""")


def named_paths(words: list[str], home: Path) -> list[str]:
    """Return the existing files and folders that words name, whole or in part.

    `.` is left out: it is the working folder, wherever that is.
    """
    names = [name for word in words for name in _candidates(word)]
    return [name for name in names if Path(name).parts and os.path.exists(home / name)]


def relocate(words: list[str], home: Path, folder: Path, copies: Mapping[Path, Path], links: Links) -> list[str]:
    """Return words that mean in `folder` what these mean in `home`, and make the links in `folder` that they need.

    `copies` maps each template to the relative path of its copy in `folder`.
    """
    relocated = []
    for word in words:
        word = _pointed_at_copies(word, home, copies)
        absolute = _made_absolute(word, home, folder, copies)
        if absolute is None:  # a bare word may be a path or only look like one, so it stays
            _link_candidates(word, home, folder, links)
        relocated.append(absolute or word)
    return relocated


def _pointed_at_copies(word: str, home: Path, copies: Mapping[Path, Path]) -> str:
    """Return the word with each path into a template replaced by that of its copy."""
    for name in _candidates(word):
        copy = _copy_of(name, home, copies)
        if copy is not None and os.path.isdir((home / name).parent):
            word = word.replace(name, copy)
    return word


def _made_absolute(word: str, home: Path, folder: Path, copies: Mapping[Path, Path]) -> str | None:
    """Return the word with its path made absolute, if it is clearly `path` or `option=path`; else None."""
    for path in (word, word.partition("=")[2]):
        if copies and not os.path.isabs(path) and (_copy_of(path, home, copies) or os.path.lexists(folder / path)):
            continue  # it means the copy
        looks_like_path = path not in (".", "./") and ("." in path or os.sep in path)
        if looks_like_path and os.path.exists(home / path):
            return word.removesuffix(path) + str(home / path)
    return None


def _link_candidates(word: str, home: Path, folder: Path, links: Links) -> None:
    """Make each relative path in the word resolve in `folder`: by a link, or for a new file by making its parent."""
    for name in _candidates(word):
        if not name or os.path.isabs(name) or ".." in Path(name).parts:
            continue
        if not os.path.lexists(folder / name) and os.path.isdir((home / name).parent):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if os.path.exists(home / name):
                links.make(folder / name, home / name)


def _copy_of(name: str, home: Path, copies: Mapping[Path, Path]) -> str | None:
    """Return what to call a path in a template so that it means the copy, or None if it is in no template."""
    if not name:
        return None
    path = Path(os.path.abspath(home / name))
    is_absolute = os.path.isabs(name)
    for template, copy in copies.items():
        means_original = is_absolute and template == home
        if path.is_relative_to(template) and not means_original:
            keeps_meaning = not is_absolute and template.is_relative_to(home) and ".." not in Path(name).parts
            return name if keeps_meaning else os.path.join(".", copy / path.relative_to(template))
    return None


def _candidates(word: str) -> list[str]:
    """Return the parts of a word that may be paths: all of it, what follows `=`, and what lies between separators."""
    return list(dict.fromkeys([word, word.partition("=")[2], *_SEPARATORS.split(word)]))
