"""What the letters of symbol fonts look like. In the font Symbol, an "m" is drawn as μ."""

UNKNOWN = "\ufffd"
_PRIVATE = 0xF000  # Word stores an inserted symbol as its place in the font plus this


def _from(first: int, shown: str) -> dict[int, str]:
    return dict(enumerate(shown, first))


SYMBOL = (
    _from(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾")
    | _from(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
    | _from(0xA1, "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…")
    | _from(0xC4, "⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑")
    | {0xF1: "⟩", 0xF2: "∫"}
)
# Those of Wingdings that say something, as opposed to its many shapes of bullet.
WINGDINGS_SIGNS = (
    _from(0x6F, "☐☐☐☐")
    | _from(0xDF, "←→↑↓")
    | _from(0xE7, "←→")
    | _from(0xFB, "✗✓☒☑")
    | {0x78: "☒", 0xA8: "☐"}
)
WINGDINGS = (
    WINGDINGS_SIGNS
    | _from(0x28, "☎✆✉")
    | _from(0x4A, "☺😐☹")
    | _from(0x6C, "●○■")
    | {0x76: "❖", 0x9F: "•", 0xA1: "○", 0xA4: "◉", 0xA7: "▪", 0xAB: "★"}
    | {0xD8: "➢", 0xEF: "⇦", 0xF0: "⇨", 0xF3: "⇔"}
)
WINGDINGS_2 = _from(0x4F, "✗✓☒☑☒☒") | {0x2A: "☐", 0xA3: "☐"}


def translate(text: str, font: dict[int, str]) -> str:
    """A letter that the font lacks is drawn in another font, and so stays as it is."""
    codes = (ord(letter) - _PRIVATE if ord(letter) >> 8 == _PRIVATE >> 8 else ord(letter) for letter in text)
    return "".join(
        font.get(code, UNKNOWN) if 0x20 < code < 0x100 and code != 0xA0 else chr(code) for code in codes
    )
