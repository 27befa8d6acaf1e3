"""Which facts are versions of the best one: they answer the same question, at another time.

Nothing here changes what is stored. A fact that seems outdated only moves down, and is marked.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from bookwheel.memory import statements, timing
from bookwheel.memory.statements import Comparison, Wording
from bookwheel.retrieval.pipeline import Candidate, Search
from bookwheel.storage.catalogue.memory_table import Place
from bookwheel.text.analysis import query_terms, terms

_RIVALS, _PROMISING, _MOST_CHANGES = 5, 3, 3  # facts: that may answer as well, that may be a change, in a row
# Within these, two facts answer equally well.
_SHARE_OF_WORDS, _LOGIT_MARGIN, _SIMILARITY_MARGIN = 0.6, 3.0, 0.25
_SURE = 1.5  # log odds, above which a change counts even if another is likelier
_LONGEST = 1000  # characters of a text that are compared

_OF_ANOTHER = 0.25  # the most that a fact about another person scores


class Evidence(NamedTuple):
    """That a later fact changes an earlier one. The same type holds the weights."""

    constant: float
    repeats_the_answer: float
    has_a_like_value: float
    has_another_place: float
    asks_whether: float  # "Does she smoke?" is settled by facts that share few words with it
    likeness: float  # of the two, without the question's names
    likeness_of_answers: float
    relevance: float  # of the further fact to the question, less that of the best fact
    closeness: float  # to the earlier fact, less that to any other which it may change; 0 at most


# Log odds, which benchmarks/changes.py fits.
WEIGHTS = Evidence(-3.9, 0.9, 1.1, 0.4, 0.9, 5.0, 1.0, 1.6, 7.0)


class Versions:
    """`facts` are ranked. `others` were not found by the question, but may be changes to the best."""

    def __init__(
        self,
        search: Search,
        facts: list[Candidate],
        others: list[Candidate],
        places: Mapping[Candidate, Place],
    ) -> None:
        self._search, self._query, self._places, self._pool = search, search.query, places, facts + others
        self._question = Wording(timing.without_time(search.text[:_LONGEST], search.query))
        self._wording = cache(lambda fact: Wording(fact.stored.passage.text[:_LONGEST]))
        self._earlier_than = timing.earlier_than(search.query)
        self._alike = _similarities(self._pool)
        self._changes: set[Candidate] = set()  # the versions that were found as changes, or by them
        self._is_past = statements.asks_of_the_past(search.text)
        self._found = [fact for fact in facts[:_RIVALS] if self._answers_as_well(fact, facts[0])]
        # What happened does not change, but what held at some time may have.
        if not self._is_past or self._query.periods or self._earlier_than is not None:
            self._add_changes()

    def in_order(self) -> list[Candidate]:
        """First the one that the question asks for, which is the newest unless it names a time."""
        newest_first = sorted(self._found, key=self._date, reverse=True)
        if self._earlier_than is not None:
            wanted = Wording(self._earlier_than).stems
            later = [n for n, fact in enumerate(newest_first) if wanted & self._wording(fact).stems]
            if wanted and not later:  # "before the trip"
                return self._found
            start = max(later, default=0) + 1
            return newest_first[start:] + newest_first[:start]
        return sorted(newest_first, key=self._suits_the_time, reverse=True)

    def outdated(self) -> list[Candidate]:
        """None if the question is about another time than the present, or is only a name."""
        if self._is_past or self._query.periods or self._earlier_than is not None:
            return []
        newest, *rest = self.in_order()
        older = [fact for fact in rest if self._date(fact) < self._date(newest)]
        if statements.adds(newest.stored.passage.text) or self._compare(newest, newest).asks_only_a_name():
            return []
        return [f for f in older if self._changes & {f, newest} or self._share_a_subject(f, newest)]

    def _date(self, fact: Candidate) -> float:
        return self._places[fact].confirmed_at

    def _compare(self, fact: Candidate, other: Candidate) -> Comparison:
        return Comparison(self._question, self._wording(fact), self._wording(other))

    def _suits_the_time(self, fact: Candidate) -> tuple[bool, bool]:
        """Whether it is of the time asked about, and whether it was known by then."""
        at = self._places[fact].at
        is_known = any(timing.moment(at) < period.end for period in self._query.periods)
        return timing.is_of_the_time(self._query, at, fact.stored.passage.text), is_known

    def _answers_as_well(self, fact: Candidate, best: Candidate) -> bool:
        """It has the question's words as the best does, and the models find it about as good."""
        words, most, compared = self._matched(fact), self._matched(best), self._compare(best, fact)
        is_on_subject = self._share_a_subject(fact, best)
        needs_subject = not compared.asks_only_a_name() and self._earlier_than is None
        if compared.is_about_another() or (needs_subject and not is_on_subject):
            return fact is best
        if (self._earlier_than or self._suits_the_time(fact)[0]) and is_on_subject and words >= most:
            return True  # the words of the time mislead the models
        if fact.logit is not None and best.logit is not None:
            return len(words) >= _SHARE_OF_WORDS * len(most) and fact.logit >= best.logit - _LOGIT_MARGIN
        similarity, highest = (each.target.similarity(each.cosine or 0.0) for each in (fact, best))
        return words >= most and similarity >= highest - _SIMILARITY_MARGIN

    def _matched(self, fact: Candidate) -> set[str]:
        has = set(terms(fact.stored.passage.text, fact.stored.document.language))
        asked = query_terms(self._question.text, [fact.stored.document.language])
        return {term[0] for term in asked if has.intersection(term)}

    def _share_a_subject(self, fact: Candidate, other: Candidate) -> bool:
        """They have a word in common besides the question's names."""
        compared = self._compare(fact, other)
        asked = self._matched(fact) & self._matched(other)
        return bool((asked | compared.fact.stems & compared.other.stems) - compared.names)

    def _add_changes(self) -> None:
        """The facts that changed the newest version, one after another, and then those that were changed."""
        for _ in range(_MOST_CHANGES):
            newest = max(self._found, key=self._date)
            if not self._add_likeliest([(newest, fact) for fact in self._pool]):
                break
        for version in sorted(self._found, key=self._date, reverse=True)[:_MOST_CHANGES]:
            self._add_likeliest([(fact, version) for fact in self._pool[:_RIVALS] if fact not in self._found])

    def _add_likeliest(self, pairs: list[tuple[Candidate, Candidate]]) -> bool:
        """Of pairs of an old and a new fact, one of which is a version already."""
        weighed = []
        for old, new in pairs:
            further = new if old in self._found else old
            if self._may_change(old, new) and not self._compare(self._pool[0], further).is_about_another():
                weighed.append((self._evidence(old, new, further), self._compare(old, new), further))
        weighed.sort(key=lambda each: -log_odds(each[0]))  # only the most promising are worth the embedder
        prior = 0.0 if self._earlier_than is None else _SURE  # the question says that there was a change
        odds = {
            fact: prior + log_odds(self._with_likeness(evidence, compared))
            for evidence, compared, fact in weighed[:_PROMISING]
        }
        likely = [fact for fact, own in odds.items() if own > _SURE or 0 < own == max(odds.values())]
        self._found += likely
        self._changes.update(likely)
        return bool(likely)

    def _may_change(self, old: Candidate, new: Candidate) -> bool:
        is_comparable = self._date(old) < self._date(new) and {old, new} <= self._alike.keys()
        return is_comparable and self._compare(old, new).may_be_a_change()

    def _evidence(self, old: Candidate, new: Candidate, further: Candidate) -> Evidence:
        alike, compared = self._alike[new], self._compare(old, new)
        rivals = [f for f in alike if self._date(f) < self._date(new) and f not in self._found]
        return Evidence(
            constant=1.0,
            repeats_the_answer=compared.repeats_the_answer(),
            has_a_like_value=compared.has_a_like_value(),
            has_another_place=compared.has_another_place(),
            asks_whether=statements.asks_whether(self._query.text),
            likeness=0.0,
            likeness_of_answers=0.0,
            relevance=_relevance(further) - _relevance(self._pool[0]),
            closeness=alike[old] - max(alike[fact] for fact in (old, *rivals)),
        )

    def _with_likeness(self, evidence: Evidence, compared: Comparison) -> Evidence:
        target = self._pool[0].target
        vectors = self._search.embedders[target].embed_documents(compared.predicates() + compared.answers())
        return evidence._replace(
            likeness=target.similarity(float(vectors[0] @ vectors[1])),
            likeness_of_answers=target.similarity(float(vectors[2] @ vectors[3])),
        )


def demote_other_people(search: Search) -> None:
    """A stage. To both models, a fact about Ines's aunt that has every word answers for Ines."""
    question = Wording(search.text[:_LONGEST])
    for fact in search.ranked[:_RIVALS] if search.query.asks else ():
        is_fact = fact.target.store.kind == "fact"
        if is_fact and statements.is_said_of_another(question, Wording(fact.stored.passage.text[:_LONGEST])):
            fact.score = min(fact.score, _OF_ANOTHER)
    search.ranked.sort(key=lambda candidate: -candidate.score)


def log_odds(evidence: Evidence) -> float:
    return sum(weight * value for weight, value in zip(WEIGHTS, evidence, strict=True))


def _relevance(fact: Candidate) -> float:
    vector = fact.target.vector
    return 0.0 if vector is None else fact.target.similarity(float((fact.stored.vectors @ vector).max()))


def _similarities(facts: list[Candidate]) -> dict[Candidate, dict[Candidate, float]]:
    """Between those that the first one's embedder has read, if it can read the question too."""
    target = facts[0].target
    own = [f for f in facts if f.target.store.embedder == target.store.embedder and target.vector is not None]
    vectors = np.array([fact.stored.vectors[0] for fact in own])
    return {
        fact: dict(zip(own, map(target.similarity, (vectors @ vector).tolist()), strict=True))
        for fact, vector in zip(own, vectors, strict=True)
    }
