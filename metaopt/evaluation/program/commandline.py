"""A program's command line: its placeholders, and the paths in it."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from metaopt.errors import UsageError, shorten, unknown
from metaopt.evaluation.program.placeholders import Placeholders
from metaopt.problem.choices import Choice
from metaopt.problem.permutations import Permutation

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\{([^\W\d]\w*)\}")
_OPTION = re.compile(r"-[\w.-]+=\{(\w+)(?::[^{}]*)?\}")
_SEPARATORS = re.compile(r"""[\s=,;:'"()<>|&@]+""")


class CommandLine:
    """A command split into words, in which `{name}` stands for a variable and `{{name}}` for the text `{name}`."""

    def __init__(self, command: str, placeholders: Placeholders, home: Path, templated: Collection[str] | None) -> None:
        """`templated` holds the variables that templates use, if there are any templates."""
        try:
            self.words = split(command, windows=os.name == "nt")
        except ValueError as error:
            raise UsageError(f"cannot split the command {shorten(command)}: {str(error).lower()}") from None
        self.placeholders, self.variables, self.home = placeholders, (variables := placeholders.variables), home
        for name in (name for word in self.words for _, name in _PLACEHOLDER.findall(word)):
            if name and name not in variables:
                raise UsageError(f"{unknown('variable', name, variables)}; write {{{{{name}}}}} for plain braces")
        used = {name for word in self.words for name in placeholders.find(word, "the command") or ()}
        for name in variables:
            if name not in used and templated is None:
                raise UsageError(f"the command must hold {{{name}}}, got {shorten(command)}")
            if name not in used and name not in (templated or ()):
                raise UsageError(
                    f"{{{name}}} is in neither the command nor a text file of a template, so it would do nothing"
                )
        if not self.words:
            raise UsageError("the command is empty")
        for word in self.words:
            if word in ("|", ">", ">>", "<", "&&", "||", "2>&1"):
                raise UsageError(f"the command runs without a shell, so {word} means nothing; use sh -c '...'")
        program = self.words[0]
        may_be_copied = templated is not None and os.sep in program
        if (
            "{" not in program
            and not may_be_copied
            and not shutil.which(home / program if os.sep in program else program)
        ):
            hint = f"; for the file here write ./{program}" if os.sep not in program else "; it is not executable"
            raise UsageError(f"cannot run {program!r}" + (hint if (home / program).is_file() else ": not found"))

    def fill(self, values: Mapping[str, Any]) -> list[str]:
        """The words for one point. `--option={name}` is left out where that variable is inactive."""

        def unescape(match: re.Match[str]) -> str:
            return f"{{{match[1]}}}" if match[1] and match[1] not in self.variables else match[0]

        inactive = {name for name, variable in self.variables.items() if variable.when and name not in values}
        words = [word for word in self.words if not ((option := _OPTION.fullmatch(word)) and option[1] in inactive)]
        return [self.placeholders.fill(_PLACEHOLDER.sub(unescape, word), values) for word in words]

    def paths(self) -> list[str]:
        """The files and folders that the command can name."""
        choices = [(name, v.options) for name, v in self.variables.items() if isinstance(v, Choice)]
        variants = [{}, *({name: option} for name, options in choices for option in options)]
        variants += [{name: list(v.items)} for name, v in self.variables.items() if isinstance(v, Permutation)]
        return list(dict.fromkeys(name for values in variants for name in named_paths(self.fill(values), self.home)))


def split(command: str, windows: bool) -> list[str]:
    """A command's words. On Windows a backslash parts folders, and escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if windows else "\\"
    return list(lexer)


def named_paths(words: list[str], home: Path) -> list[str]:
    """The existing files and folders that words name, whole or in part. `.` is the working folder, wherever that is."""
    names = [name for word in words for name in _candidates(word)]
    return [name for name in names if Path(name).parts and os.path.exists(home / name)]


def relocate(words: list[str], home: Path, folder: Path, copies: Mapping[Path, Path]) -> list[str]:
    """Words that mean in `folder` what these mean in `home`. `copies` has the places there of templates."""
    return [_relocate(word, home, folder, copies) for word in words]


def _copy_of(name: str, home: Path, copies: Mapping[Path, Path]) -> str | None:
    """What to call a path in a template, so that it means the copy."""
    path = Path(os.path.abspath(home / name))
    for top, place in copies.items():
        if name and path.is_relative_to(top) and not (top == home and os.path.isabs(name)):
            is_same = not os.path.isabs(name) and top.is_relative_to(home) and ".." not in Path(name).parts
            return name if is_same else os.path.join(".", place / path.relative_to(top))
    return None


def _relocate(word: str, home: Path, folder: Path, copies: Mapping[Path, Path]) -> str:
    for name in _candidates(word):
        if (copy := _copy_of(name, home, copies)) is not None and os.path.isdir((home / name).parent):
            word = word.replace(name, copy)
    for path in (word, word.partition("=")[2]):
        is_copied = (
            copies and not os.path.isabs(path) and (_copy_of(path, home, copies) or os.path.lexists(folder / path))
        )
        if (
            not is_copied
            and path not in (".", "./")
            and ("." in path or os.sep in path)
            and os.path.exists(home / path)
        ):
            return word.removesuffix(path) + str(home / path)
    # A bare word may be a path or only look like one, so it stays, and a link makes it resolve.
    for name in _candidates(word):
        if not name or os.path.isabs(name) or ".." in Path(name).parts:
            continue
        if not os.path.lexists(folder / name) and os.path.isdir((home / name).parent):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if os.path.exists(home / name):
                (folder / name).symlink_to(home / name)
    return word


def _candidates(word: str) -> Iterator[str]:
    yield from dict.fromkeys([word, word.partition("=")[2], *_SEPARATORS.split(word)])
