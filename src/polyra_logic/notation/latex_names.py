"""Users' names and values as LaTeX math that shows them as text, in TeX and in notebooks alike."""

import re
import unicodedata

_SYMBOLS = {
    **{character: "\\" + character for character in "#$%&_{} "},
    **{character: rf"\text{{{character}}}" for character in "-'`\":;,!?@"},
    **{character: f"{{{character}}}" for character in "+*=<>|/.()[]"},
    "\\": r"\backslash{}",
    "~": r"{\sim}",
    "^": r"{}^{\wedge}{}",
    "°": r"{}^{\circ}{}",
    "²": r"{}^{2}{}",
    "³": r"{}^{3}{}",
    "\N{MICRO SIGN}": r"\mu{}",
    "\N{OHM SIGN}": r"\Omega{}",
}
# pdfLaTeX knows no Greek letters as characters. Those missing here look like Latin ones.
_GREEK_SMALL = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_GREEK_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SYMBOLS |= {
    unicodedata.lookup(f"GREEK {case} LETTER {letter.replace('ambda', 'amda')}"): f"\\{letter}{{}}"
    for case, letters in (("SMALL", _GREEK_SMALL), ("CAPITAL", _GREEK_CAPITAL))
    for letter in letters.split()
}
_INDEXED_LETTER = re.compile(r"([A-Za-z])([0-9]*)")


def latex_name(name: str) -> str:
    """A letter in italics, `x3` with a subscript, and anything else upright and escaped."""
    if match := _INDEXED_LETTER.fullmatch(name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    return _upright(name)


def latex_value(value: str | bool) -> str:
    """A text between quotation marks, so that it cannot be taken for a name or a Boolean."""
    if isinstance(value, bool):
        return _upright(str(value).lower())
    return rf"\text{{“}}{_upright(value)}\text{{”}}"


def _upright(text: str) -> str:
    return rf"\mathrm{{{''.join(map(_escaped, unicodedata.normalize('NFC', text)))}}}"


def _escaped(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if not character.isprintable():
        return _SYMBOLS[" "]
    return character if character.isascii() else rf"\text{{{character}}}"
