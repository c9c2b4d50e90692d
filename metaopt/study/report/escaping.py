"""Any text as LaTeX that pdfLaTeX compiles with no package."""

# ruff: noqa: RUF001

import re
import unicodedata

_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},  # or they would be arguments of the row's end
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": "{}`",  # after ! or ? it would form a ligature
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "≠": r"$\neq$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "−": "$-$",
    "∓": r"$\mp$",
    "∑": r"$\sum$",
    "∏": r"$\prod$",
    "√": r"$\surd$",
    "∈": r"$\in$",
    "∇": r"$\nabla$",
    "∂": r"$\partial$",
    "⊕": r"$\oplus$",
    "′": r"$\prime$",
    "⇒": r"$\Rightarrow$",
}
# pdfLaTeX has Greek in formulas only, and leaves out the letters that look like Latin ones.
_GREEK_CODES = range(0x391, 0x3CA)
_GREEK_NAME = re.compile(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)")
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
_ONLY_IN_T1 = "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ˛"
_IN_THE_KERNEL = "±×÷°·§©ßæÆœŒøØłŁı‐‑–—‘’“”…→←"
_HYPHEN_BEFORE_HYPHEN = re.compile("-(?=-)")  # two would form a dash
_OPENING_QUOTE = re.compile(r"(?<![^=(])'(?=\w)")  # at the start, or after = or (


def escaped(text: str) -> str:
    """Return LaTeX that prints this text."""
    result = "".join(map(_character, unicodedata.normalize("NFC", text)))
    result = _HYPHEN_BEFORE_HYPHEN.sub("-{}", result)
    return _OPENING_QUOTE.sub("`", result)


def _character(character: str) -> str:
    """Return LaTeX that prints one character."""
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii():
        return character
    if character in _LIKE_LATIN:
        return _LIKE_LATIN[character]
    if greek := _greek_letter(character):
        return greek
    if character in _ONLY_IN_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {character}}}"
    is_accented_latin = "À" <= character <= "ž" and len(unicodedata.normalize("NFD", character)) > 1
    if is_accented_latin or character in _IN_THE_KERNEL:
        return character
    tag = unicodedata.decomposition(character).partition(" ")[0]
    if tag.startswith("<"):  # it is another form of plainer characters, such as a subscript or a ligature
        plainer = "".join(map(_character, unicodedata.normalize("NFKC", character)))
        return _SCRIPTS.get(tag, "") + "{" + plainer + "}"
    return _itself_or_code_point(character)


def _greek_letter(character: str) -> str | None:
    """Return the formula for a plain Greek letter, or None for any other character."""
    if ord(character) not in _GREEK_CODES:
        return None
    match = _GREEK_NAME.fullmatch(unicodedata.name(character, ""))
    if match is None:
        return None
    case, letter = match.groups()
    name = letter.lower().replace("lamda", "lambda")
    command = name if case == "SMALL" else name.title()
    return f"$\\{command}$"


def _itself_or_code_point(character: str) -> str:
    """Return LaTeX that prints the character if the document knows it, and otherwise its code point.

    A document knows it under XeTeX and LuaTeX, or with a package for its script.
    """
    if_known = rf"\ifnum0\ifdefined\Umathchar1\fi\ifcsname u8:\detokenize{{{character}}}\endcsname1\fi>0 "
    return rf"{{{if_known}{character}\else[U+{ord(character):04X}]\fi}}"
