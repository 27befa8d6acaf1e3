"""Whether a claim says the opposite of its source, clause by clause and without a model."""

import re
from collections.abc import Iterable, Iterator

from bookwheel.agent import polarity
from bookwheel.agent.polarity import AUXILIARIES, NOT, Clause
from bookwheel.text.languages import detect_language
from bookwheel.text.sentences import sentences

_HEADING = re.compile(r"^#{1,6} (.*)$", re.MULTILINE)
_LIST_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) ")
_YES_OR_NO = re.compile(
    r"\W*(?:(?:A|Answer): )?(?:yes|ja|oui|sí|да|(no|nein|non|não|nee|нет))[*_]*(?: ?[,.:;!–—]| -)", re.I
)
_CLAUSE_END = re.compile(
    r"[;；，()—]| [-–] |\b(?:but|however|whereas|although|though|while|because|if|when|so|which"
    rf"|and(?= (?:{'|'.join(sorted(AUXILIARIES))})\b)"
    r"|aber|sondern|weil|mais|pero|sino|maar|но)\b"
)
_CLAUSE_OR_ITEM_END = re.compile(r",\s|\b(?:and|und|et|и)\b")
_PRONOUNS = {"it", "they", "he", "she"}
_BEST_SHARE, _OTHER_SHARE = 0.5, 0.8  # of a clause's words, for the source to be about the same thing


def contradicts(claim: str, source: str, heading: str = "") -> bool:
    """Each clause is compared with the source's closest, so a "not" elsewhere in the source has no effect."""
    language = detect_language(f"{source} {claim}")
    stated = _clauses(_statements(source, heading), language)
    claimed = _clauses([_without_answer(claim)], language)
    matches = [(clause, *_closest(clause, stated)) for clause in claimed if stated]
    best = max((share for _, share, _ in matches), default=0.0)
    # The claim's other clauses may rest on other sources, so they must match more closely to count.
    least = max(_BEST_SHARE, min(best, _OTHER_SHARE))
    return any(
        share >= least and all(polarity.are_opposed(clause, each) for each in closest)
        for clause, share, closest in matches
    )


def _closest(claim: Clause, stated: list[Clause]) -> tuple[float, list[Clause]]:
    """The clauses that have most of the claim's words, and what share that is."""
    said, own = claim.words, claim.words - claim.borrowed
    # On a tie, "on the lower deck" beats "but not on the upper deck", which borrows the first one's words.
    scores = [(len(said & each.words), -len(each.borrowed & own)) for each in stated]
    best = max(scores)
    closest = [each for each, score in zip(stated, scores, strict=True) if score == best]
    # "Six weeks, not four" denies only the four, of which the source may say nothing.
    is_mentioned = any(each.words & own for each in closest)
    return best[0] / len(said) if is_mentioned else 0.0, closest


def _without_answer(sentence: str) -> str:
    """A leading "No," answers a question. It does not deny what follows."""
    answer = _YES_OR_NO.match(sentence)
    return sentence[answer.end() :] if answer else sentence


def _statements(text: str, heading: str) -> Iterator[str]:
    """Sentences that stand alone: a list's item gets its introduction, and a question its yes or no."""
    introduction, question = heading, ""
    for sentence in sentences(_HEADING.sub(r"\n\1\n", text)):
        if question and (answer := _YES_OR_NO.match(sentence)):
            yield f"not {question}" if answer[1] else question
        question = sentence if sentence.endswith(("?", "？")) else ""
        if "\n|" in sentence:
            yield from _cells(sentence)
        elif item := _LIST_ITEM.match(sentence):
            yield sentence[item.end() :]  # for an answer that has the same list
            yield f"{introduction} {sentence[item.end() :]}"
        elif not question:
            introduction = "" if sentence.endswith((".", "!")) else sentence
            yield _without_answer(sentence)


def _cells(table: str) -> Iterator[str]:
    """Each cell with its row's name and its column's, since a "No" denies only its own cell."""
    header, row = table.split("\n")[-2:]
    name, *cells = row.strip("| ").split("|")
    for column, cell in zip(header.strip("| ").split("|")[1:], cells, strict=False):
        yield f"{name} {column} {cell}"


def _clauses(statements: Iterable[str], language: str) -> list[Clause]:
    clauses: list[Clause] = []
    previous: list[str] = []
    for statement in statements:
        parts = _CLAUSE_END.split(polarity.plain_wording(statement, language))
        for at, words in enumerate(words for part in parts for words in _split_at_commas(part, language)):
            borrowed = _left_unsaid(words, previous) if at or words[0] in _PRONOUNS else []
            clauses.append(polarity.read_clause(words, borrowed, language))
            previous = borrowed + words
    return [clause for clause in clauses if clause.words]


def _split_at_commas(text: str, language: str) -> list[list[str]]:
    """And at "and", but only between clauses: "dogs, cats and birds are not allowed" is one."""
    clauses: list[list[str]] = []
    for words in filter(None, map(polarity.words_of, _CLAUSE_OR_ITEM_END.split(text))):
        if clauses and not (_is_clause(clauses[-1], language) and _is_clause(words, language)):
            clauses[-1] += words
        else:
            clauses.append(words)
    return clauses


def _is_clause(words: list[str], language: str) -> bool:
    """A guess at whether it has a verb."""
    content = [word for word in words if polarity.is_content(word, language)]
    has_polar_verb = len(content) > 1 and any(map(polarity.is_polar, content[1:]))
    return not (AUXILIARIES | NOT).isdisjoint(words) or has_polar_verb or len(content) > 3


def _left_unsaid(words: list[str], previous: list[str]) -> list[str]:
    """What a clause takes from the one before: all of it after "but not", else a missing subject."""
    if words[0] in ("not", "never") or words[-1] in AUXILIARIES | {"not"}:
        return previous
    if words[0] in AUXILIARIES | _PRONOUNS:
        return previous[: next((at for at, word in enumerate(previous) if word in AUXILIARIES), 2)]
    return []
