import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookwheel import Document
from helpers import names, notes


def found(store, query):
    return names(store.search(query, mode="keyword", rerank=False))


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Send your résumé today.", "RESUME"),
        ("Send your resume today.", "re\u0301sume\u0301"),
        ("Die Straße in Köln ist gesperrt.", "strasse"),
        ("Die Straße in Köln ist gesperrt.", "koln"),
        ("The oﬃce workﬂow.", "workflows"),
        ("ＡＢＣ－１２３ is the plate.", "abc-123"),
        ("A soft hy\u00adphen.", "hyphen"),
        ("It isn’t here.", "isn't"),
        ("The captain's log.", "captain"),
        ("Die Häuser der Stadt sind alt.", "Haus"),
        ("Les chambres sont réservées pour la nuit.", "réserver"),
        ("Les chambres sont réservées pour la nuit.", "reservees"),
        ("Los niños están en las escuelas.", "escuela"),
        ("Мы купили новые книги для школы.", "книга"),
        ("Мы перезапустили все servers вчера вечером.", "server"),
        ("Ёлка стоит в углу.", "елка"),
        ("ذهب الطُّلَّاب إلى المدرسة", "مدرسة"),
        ("Ο καφές είναι ζεστός.", "ΚΑΦΕΣ"),
        ("İstanbul çok güzel bir şehir.", "istanbul"),
        ("बच्चे किताबें पढ़ते हैं।", "किताब"),
        ("ร้านอาหารเปิดทุกวัน", "อาหาร"),
        ("新しいiPhoneを買った。", "iphone"),
        ("See src/net/retry.py for details.", "retry.py"),
        ("Call parseHTTPResponse first.", "http"),
        ("Set max_pool_size to 10.", "pools"),
        ("Sales rose in FY2022.", "2022"),
        ("We use C/C++ here.", "c++"),
        ("To be, or not to be.", "to be or not to be"),
        ("Ask IT first.", "IT helpdesk"),
        ("Take A daily.", "vitamin A"),
        ("Made by ACME™.", "acme"),
        ("It needs C++17.", "C++"),
        ("Send the PDFs.", "pdf"),
        ("It costs 1,000 euros.", "1000"),
        ("Send an e-mail to O'Brien.", "emails"),
        ("Send an e-mail to O'Brien.", "obrien"),
        ("Born in the U.S.A.", "USA"),
        ("Свежее моло\u0301ко.", "молоко"),
        ("Smith et al. studied de novo running shoes", "study"),
        ("Los Angeles office parking policies", "policy"),
    ],
)
def test_spellings_meet(store, text, query):
    store.add(notes(text, "Zebras graze."))
    assert found(store, query) == ["0"]


def test_function_words_alone_do_not_match_a_question(store):
    store.add(notes("The boiler is old.", "What is the time?"))
    assert found(store, "what is the boiler") == ["0"]


def test_a_function_word_of_one_language_is_a_word_in_another(store):
    store.add(
        notes("The war ended in the spring.", "A hat is on the hook.", "Der Zug ist nicht auf dem Gleis.")
    )
    assert found(store, "when was the war") == ["0"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("red kettle", "en"),
        ("12345", "en"),
        ("Add die casting machines", "en"),
        ("Vitamin E and vitamin D in DE and LA.", "en"),
        ("Der Zug fährt nicht am Sonntag.", "de"),
        ("Le train ne circule pas le dimanche.", "fr"),
        ("El tren no circula los domingos por la tarde.", "es"),
        ("De trein rijdt niet op zondag.", "nl"),
        ("Поезд не ходит в воскресенье.", "ru"),
        ("会議室の予約は前日までです。", "ja"),
        ("仓库每周五盘点库存。", "zh"),
    ],
)
def test_language_is_detected(store, text, language):
    store.add(notes(text))
    assert store.documents()[0].language == language


def test_a_set_language_wins_and_a_wrong_code_is_reported(store):
    report = store.add([Document("a", "Kinder", language="de-AT"), Document("b", "Kinder", language="xx")])
    assert found(store, "Kind") == ["a"]
    assert "Unknown language 'xx'" in report.failed[0][1]


def test_matched_words_are_located(store):
    store.add(notes("Cafés open early; ERR_4012 盘点库存。"))
    [hit] = store.search("the cafe err_4012 库存", mode="keyword", explain=True)
    assert [hit.text[start:end] for start, end in hit.explanation.matches] == ["Cafés", "ERR_4012", "库存"]


@given(
    st.text(
        st.characters(exclude_categories=()) | st.sampled_from(list("\"'()*:^~[]{}\\/+-#_. aB1")), max_size=40
    )
)
def test_any_text_can_be_stored_and_asked(store, text):
    assert store.add(notes(f"anchor {text}")).failed == []
    assert len(store.text("0")) == len(f"anchor {text}")
    assert names(store.search(text, explain=True)) == (["0"] if text.strip() else [])
    assert found(store, f"{text} anchor") == ["0"]
