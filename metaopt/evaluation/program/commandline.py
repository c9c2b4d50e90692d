"""A program's command line: checking it, and filling in a point."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from metaopt.errors import UsageError, shorten, unknown
from metaopt.evaluation.program.paths import named_paths
from metaopt.evaluation.program.placeholders import Placeholders
from metaopt.problem.choices import Choice
from metaopt.problem.permutations import Permutation

_PLACEHOLDER = re.compile(r"\{\{(?P<escaped>\w+)\}\}|\{(?P<name>[^\W\d]\w*)\}")
_OPTION = re.compile(r"-[\w.-]+=\{(?P<name>\w+)(?::[^{}]*)?\}")
_SHELL_OPERATORS = ("|", ">", ">>", "<", "&&", "||", "2>&1")


class CommandLine:
    """A command split into words, in which `{name}` stands for a variable and `{{name}}` for the text `{name}`."""

    def __init__(self, command: str, placeholders: Placeholders, home: Path, templated: Collection[str] | None) -> None:
        """`templated` holds the variables that templates use, or is None if there are no templates."""
        try:
            self.words = split(command, windows=os.name == "nt")
        except ValueError as error:
            raise UsageError(f"cannot split the command {shorten(command)}: {str(error).lower()}") from None
        self.placeholders = placeholders
        self.variables = placeholders.variables
        self.home = home
        self._check_names_are_known()
        self._check_variables_are_used(command, templated)
        if not self.words:
            raise UsageError("the command is empty")
        for word in self.words:
            if word in _SHELL_OPERATORS:
                raise UsageError(f"the command runs without a shell, so {word} means nothing; use sh -c '...'")
        self._check_program(has_templates=templated is not None)

    def fill(self, values: Mapping[str, Any]) -> list[str]:
        """Return the words for one point. `--option={name}` is left out where that variable is inactive."""
        inactive = {name for name, variable in self.variables.items() if variable.when and name not in values}
        words = []
        for word in self.words:
            option = _OPTION.fullmatch(word)
            if option is None or option["name"] not in inactive:
                words.append(self.placeholders.fill(_PLACEHOLDER.sub(self._unescape, word), values))
        return words

    def paths(self) -> list[str]:
        """Return the files and folders that the command can name, with any option of a choice."""
        variants: list[dict[str, Any]] = [{}]
        for name, variable in self.variables.items():
            if isinstance(variable, Choice):
                variants += [{name: option} for option in variable.options]
        for name, variable in self.variables.items():
            if isinstance(variable, Permutation):
                variants.append({name: list(variable.items)})
        return list(dict.fromkeys(name for values in variants for name in named_paths(self.fill(values), self.home)))

    def _unescape(self, match: re.Match[str]) -> str:
        """Return `{word}` for `{{word}}`, unless the word is a variable: `Placeholders` unescapes those."""
        word = match["escaped"]
        return f"{{{word}}}" if word and word not in self.variables else match[0]

    def _check_names_are_known(self) -> None:
        """Refuse a `{name}` that is no variable."""
        for word in self.words:
            for _, name in _PLACEHOLDER.findall(word):
                if name and name not in self.variables:
                    fault = unknown("variable", name, self.variables)
                    raise UsageError(f"{fault}; write {{{{{name}}}}} for plain braces")

    def _check_variables_are_used(self, command: str, templated: Collection[str] | None) -> None:
        """Refuse a variable that reaches the program neither by the command nor by a template."""
        used = {name for word in self.words for name in self.placeholders.find(word, "the command") or ()}
        for name in self.variables:
            if name in used:
                continue
            if templated is None:
                raise UsageError(f"the command must hold {{{name}}}, got {shorten(command)}")
            if name not in templated:
                raise UsageError(
                    f"{{{name}}} is in neither the command nor a text file of a template, so it would do nothing"
                )

    def _check_program(self, has_templates: bool) -> None:
        """Refuse a program that cannot be run, as far as that is known before a point is filled in."""
        program = self.words[0]
        is_path = os.sep in program
        may_be_copied = has_templates and is_path
        if "{" in program or may_be_copied or shutil.which(self.home / program if is_path else program):
            return
        if not (self.home / program).is_file():
            raise UsageError(f"cannot run {program!r}: not found")
        hint = "it is not executable" if is_path else f"for the file here write ./{program}"
        raise UsageError(f"cannot run {program!r}; {hint}")


def split(command: str, windows: bool) -> list[str]:
    """Return a command's words. On Windows a backslash separates folders, and escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = "" if windows else "\\"
    return list(lexer)
