"""A citation is not `supported` if its sentence says the opposite of its source."""

import pytest

from bookwheel import Document, Library, RemoteChat, Tools
from chat_server import call
from helpers import WordEmbedder, WordReranker

# A source, a faithful claim and a contrary one. They are model-labelled.
CASES = [
    (
        "Dogs are allowed on the lower deck but not on the upper deck.",
        "Dogs are allowed on the lower deck",
        "Dogs are allowed on the upper deck",
    ),
    (
        "Cash is accepted at the kiosk, but not on board.",
        "You can't pay with cash on board",
        "Cash is accepted on board",
    ),
    (
        "Smoking is prohibited in all cabins.",
        "Smoking is not allowed in the cabins",
        "Smoking is permitted in the cabins",
    ),
    (
        "Staff are forbidden to share their passwords.",
        "Staff must never share passwords",
        "Staff may share their passwords",
    ),
    (
        "The lift is unavailable on Sundays. Do not use the stairs in the dark.",
        "The lift isn't available on Sundays",
        "The lift is available on Sundays",
    ),
    (
        "The old tokens are invalid after the migration. New ones need no approval.",
        "After the migration, the old tokens are no longer valid",
        "The old tokens remain valid after the migration",
    ),
    (
        "Claims must be filed no later than 30 June.",
        "Claims must be filed by 30 June",
        "Claims must be filed after 30 June",
    ),
    (
        "Guests may check in no earlier than 15:00.",
        "Guests can check in from 15:00",
        "Guests may check in before 15:00",
    ),
    ("Revenue rose by 4% and costs fell by 2%.", "Costs decreased by 2%", "Revenue fell by 4%"),
    (
        "Unemployment dropped to 5% in March, while wages grew.",
        "Unemployment declined to 5% in March",
        "Unemployment climbed to 5% in March",
    ),
    (
        "A password must have at least 12 characters.",
        "A password needs no fewer than 12 characters",
        "A password must have at most 12 characters",
    ),
    (
        "Hand luggage must not exceed 8 kg.",
        "Hand luggage may weigh at most 8 kg",
        "Hand luggage must weigh at least 8 kg",
    ),
    (
        "Visitors cannot enter the lab without a badge.",
        "Visitors need a badge to enter the lab",
        "Visitors can enter the lab without a badge",
    ),
    (
        "The service restarts without losing queued jobs.",
        "Queued jobs are not lost when the service restarts",
        "The service loses queued jobs when it restarts",
    ),
    (
        "The pass covers buses and trams. It does not cover ferries.",
        "No, the pass covers buses and trams",
        "The pass covers ferries",
    ),
    (
        "The warranty lasts two years. Water damage is not covered, and batteries are covered for one year.",
        "No, water damage isn't covered by the warranty",
        "Yes, water damage is covered by the warranty",
    ),
    (
        "The card is valid not only on trains but also on ferries.",
        "The card is valid on trains",
        "The card is not valid on ferries",
    ),
    (
        "The grant pays for travel as well as lodging.",
        "The grant not only pays for travel, it also pays for lodging",
        "The grant doesn't pay for lodging",
    ),
    ("None of the samples contained lead.", "The samples did not contain lead", "The samples contained lead"),
    (
        "Neither the driver nor the passengers were injured.",
        "No passengers were injured",
        "The passengers were injured",
    ),
    (
        "The museum is open every day except Monday.",
        "The museum is closed on Monday",
        "The museum is open on Monday",
    ),
    (
        "Hunde sind auf dem Oberdeck nicht erlaubt.",
        "Hunde sind auf dem Oberdeck verboten",
        "Hunde sind auf dem Oberdeck erlaubt",
    ),
    (
        "Les billets ne sont pas remboursables après le départ.",
        "Après le départ, les billets ne sont jamais remboursables",
        "Les billets sont remboursables après le départ",
    ),
    (
        "The following are not allowed on board:\n\n- gas bottles over 5 kg\n- fireworks",
        "Gas bottles over 5 kg are not allowed on board",
        "Fireworks are allowed on board",
    ),
    (
        "Can I transfer my ticket to a friend? No. Tickets are personal.",
        "You cannot transfer your ticket to a friend",
        "You can transfer your ticket to a friend",
    ),
    (
        "The drug failed to reduce blood pressure in older patients.",
        "The drug did not reduce blood pressure in older patients",
        "The drug reduced blood pressure in older patients",
    ),
    (
        "Attendance at the Friday seminar is optional for doctoral students.",
        "Doctoral students do not have to attend the Friday seminar",
        "Attendance at the Friday seminar is mandatory for doctoral students",
    ),
    (
        "The train is faster than the bus on this route.",
        "The bus is slower than the train on this route",
        "The train is slower than the bus on this route",
    ),
    (
        "The board approved the merger, although two members did not vote.",
        "The merger was approved by the board",
        "The board rejected the merger",
    ),
    (
        "Parking is free for residents, who need not register.",
        "Residents do not pay for parking",
        "Parking is not free for residents",
    ),
    (
        "By default, compression is disabled, so large files take longer to send.",
        "Compression is off by default",
        "Compression is enabled by default",
    ),
    (
        "Dogs, cats and birds are not allowed on the upper deck.",
        "Cats are not allowed on the upper deck",
        "Dogs are allowed on the upper deck",
    ),
    (
        "Dogs are allowed on the upper deck, but cats are not.",
        "Cats are not allowed on the upper deck",
        "Cats are allowed on the upper deck",
    ),
    (
        "Dogs are allowed on the lower deck but not on the upper deck.",
        "Dogs are not allowed on the upper deck, only on the lower one",
        "Dogs are not allowed on the lower deck",
    ),
    (
        "| Plan | SSO | API access |\n| --- | --- | --- |\n| Basic | No | Yes |",
        "The Basic plan has API access",
        "The Basic plan has SSO",
    ),
    (
        "## Prohibited items\n\n- sharp kitchen knives\n- flares",
        "Sharp kitchen knives are not allowed",
        "Sharp kitchen knives are allowed",
    ),
    ("The room has a desk with no drawers.", "The room has a desk", "The room has no desk"),
    (
        "Unused leave is carried over to the next year.",
        "Leave is carried over to next year",
        "Unused leave is not carried over",
    ),
    (
        "Refunds are not given unless you have a receipt.",
        "Refunds are given only with a receipt",
        "Refunds are given without a receipt",
    ),
    ("Tickets are non-refundable.", "Tickets are not refundable", "Tickets are refundable"),
    (
        "No dogs are allowed on the upper deck.",
        "Dogs aren’t allowed on the upper deck",
        "Dogs are allowed on the upper deck",
    ),
    ("There is no fee for parking.", "Parking is free", "There is a fee for parking"),
    (
        "Los perros no están permitidos en la cubierta.",
        "Los perros están prohibidos en la cubierta",
        "Los perros están permitidos en la cubierta",
    ),
    ("上层甲板不允许带狗。", "上层甲板不允许带狗", "上层甲板允许带狗"),
    (
        "Собаки не допускаются на верхнюю палубу.",
        "Собаки не допускаются на палубу",
        "Собаки допускаются на верхнюю палубу",
    ),
    ("Ines does not eat meat.", "No, Ines never eats meat", "Ines eats meat"),
    (
        "Employees may work remotely on Fridays, provided that they have no meetings.",
        "Employees may work remotely on Fridays",
        "Employees may not work remotely on Fridays",
    ),
    (
        "The ferry leaves at nine and does not stop at Holm.",
        "The ferry leaves at nine",
        "The ferry stops at Holm",
    ),
    (
        "Bicycles are carried free of charge.",
        "There is no charge for carrying bicycles",
        "Bicycles are not carried free of charge",
    ),
    (
        "The notice period is six weeks.",
        "The notice period is six weeks, not four",
        "The notice period is not six weeks",
    ),
    (
        "The notice period is six weeks.",
        "The handbook gives a notice period of six weeks and does not mention pay",
        "No notice period of six weeks applies",
    ),
    (
        "Submit the form before the trip.",
        "Before the trip, submit the form",
        "Submit the form after the trip",
    ),
    (
        "Children under 12 are not allowed in the sauna.",
        "Children must be at least 12 to be allowed in the sauna",
        "Children under 12 are allowed in the sauna",
    ),
    ("Only members may use the sauna.", "Non-members may not use the sauna", "Members may not use the sauna"),
    (
        "Dogs must stay on the lower deck.",
        "No, dogs must stay on the lower deck",
        "Dogs need not stay on the lower deck",
    ),
    (
        "Dogs are not allowed on the upper deck.",
        "According to the rules, dogs cannot go on the upper deck",
        "According to the rules, dogs may go on the upper deck",
    ),
    (
        "Staff who have no badge must sign in.",
        "Staff without a badge must sign in",
        "Staff with a badge must sign in",
    ),
    ("Alcohol is not prohibited on board.", "Alcohol is allowed on board", "Alcohol is banned on board"),
    (
        "The bridge is unsafe for lorries.",
        "The bridge is dangerous for lorries",
        "The bridge is safe for lorries",
    ),
    ("The cake is gluten-free.", "The cake contains no gluten", "The cake contains gluten"),
    (
        "The shop does not open until 10:00 on Saturdays.",
        "On Saturdays the shop opens at 10:00",
        "The shop is open until 10:00 on Saturdays",
    ),
]


@pytest.fixture
def is_supported(home, chat):
    model = RemoteChat(chat.url, "scripted", timeout=60)
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker(), chat=model) as library:

        def check(source, answer):
            library.store().add([Document("rules", source)])
            chat.script = [[call("read_document", document="rules")], answer]
            return [citation.supported for citation in Tools(library).ask("Well?").citations] == [True]

        yield check


@pytest.mark.slow
def test_a_faithful_claim_is_supported(is_supported):
    assert [claim for source, claim, _ in CASES if not is_supported(source, f"{claim} [S1].")] == []


@pytest.mark.slow
def test_a_contrary_claim_is_not(is_supported):
    assert [claim for source, _, claim in CASES if is_supported(source, f"{claim} [S1].")] == []


def test_an_answer_without_marks_is_not_given_a_source_that_it_contradicts(is_supported):
    source = "Dogs are not allowed on the upper deck."
    assert is_supported(source, "Dogs are never allowed on the upper deck.")
    assert not is_supported(source, "Dogs are allowed on the upper deck.")


def test_a_clause_that_rests_on_another_source_is_left_alone(is_supported):
    answer = "Dogs are allowed on the upper deck, but cats are not allowed on the upper deck [S1]."
    assert is_supported("Cats are not allowed on the upper deck.", answer)
