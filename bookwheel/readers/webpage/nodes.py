"""Which elements start a new line, and the text within a node."""

from selectolax.lexbor import LexborNode

HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset figcaption
    figure footer form header hr legend li main ol p pre section summary table td th tr ul"""
BLOCKS = {*HEADINGS, *_BLOCK_TAGS.split()}


def flat_text(root: LexborNode) -> str:
    """With a line end around each block."""
    parts: list[str] = []
    waiting: list[LexborNode | None] = [root]  # None is the end of a block
    while waiting:
        node = waiting.pop()
        if node is None or node.tag == "br":
            parts.append("\n")
        elif node.is_text_node:
            parts.append(node.text_content or "")
        elif node.tag == "img":  # in a cell, a tick is often a picture
            parts.append(f" {node.attributes.get('alt') or ''} ")
        else:
            if node.tag in BLOCKS:
                parts += [] if not parts or parts[-1] == "\n" else ["\n"]
                waiting.append(None)
            waiting += reversed(list(node.iter(include_text=True)))
    return "".join(parts)


def whole_number(node: LexborNode, attribute: str, otherwise: int) -> int:
    value = (node.attributes.get(attribute) or "").strip()
    return int(value) if value.removeprefix("-").isdecimal() and len(value) < 10 else otherwise
