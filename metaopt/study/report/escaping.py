"""Any text as LaTeX that pdfLaTeX compiles with no package."""

# ruff: noqa: RUF001

import re
import unicodedata

_SYMBOLS = "≥geq ≤leq ≠neq ≈approx ∞infty −- ∓mp ∑sum ∏prod √surd ∈in ∇nabla ∂partial ⊕oplus ′prime ⇒Rightarrow"
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or they would be arguments of the row's end
    **{word[0]: f"$\\{word[1:]}$" if word[1:].isalpha() else f"${word[1:]}$" for word in _SYMBOLS.split()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": "{}`",  # after ! or ? it would form a ligature
}
# pdfLaTeX has Greek in formulas only, and leaves out the letters that look like Latin ones.
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)")
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_LETTERS_OF_GREEK = range(0x391, 0x3CA)
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
_ONLY_IN_T1 = "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ˛"
_IN_THE_KERNEL = "±×÷°·§©ßæÆœŒøØłŁı‐‑–—‘’“”…→←"


def escaped(text: str) -> str:
    result = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"(?<![^=(])'(?=\w)", "`", re.sub("-(?=-)", "-{}", result))


def _character(character: str) -> str:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    if character in _LIKE_LATIN:
        return _LIKE_LATIN[character]
    if ord(character) in _LETTERS_OF_GREEK and (letter := _GREEK.fullmatch(unicodedata.name(character, ""))):
        name = letter[2].lower().replace("lamda", "lambda")
        return f"$\\{name if letter[1] == 'SMALL' else name.title()}$"
    if character in _ONLY_IN_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {character}}}"
    if character in _IN_THE_KERNEL or ("À" <= character <= "ž" and len(unicodedata.normalize("NFD", character)) > 1):
        return character
    if (kind := unicodedata.decomposition(character).partition(" ")[0]).startswith("<"):  # another form of plainer ones
        plainer = "".join(map(_character, unicodedata.normalize("NFKC", character)))
        return f"{_SCRIPTS.get(kind, '')}{{{plainer}}}"
    # Itself if the document knows it, as under XeTeX and LuaTeX or with a package for its script; else its code point.
    is_known = rf"\ifnum0\ifdefined\Umathchar1\fi\ifcsname u8:\detokenize{{{character}}}\endcsname1\fi>0 "
    return rf"{{{is_known}{character}\else[U+{ord(character):04X}]\fi}}"
