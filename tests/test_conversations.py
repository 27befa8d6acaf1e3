"""Subtitles, and the exports of chats."""

import json

from helpers import best, read, read_all, write, zipped

VTT = """WEBVTT

NOTE Made by a machine.

7f3a9c1e/10-0
12:10.120 --> 12:13.870 align:start
<v Ines>The lease &amp; the rent</v>

12:14.000 --> 12:17.000
<v Ines>The lease &amp; the rent
end in <i>May</i>.</v>

12:18.000 --> 12:19.000
<v Tom>Agreed.

12:50.000 --> 12:51.000
<v Tom>Next, the van.
"""
SRT = "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}Test the\nbrakes\n\n2\n00:00:03,000 --> 00:00:04,000\nfirst."


def test_subtitles_are_running_speech_cited_by_time(store, tmp_path):
    assert read_all(store, tmp_path, {"a.vtt": VTT, "b.txt": SRT.replace("\n", " \r\n")}) == [
        "Ines: The lease & the rent end in May.\n\nTom: Agreed.\n\nTom: Next, the van.",
        "Test the brakes first.",
    ]
    assert (best(store, "lease").seconds, best(store, "van").seconds) == (730, 770)
    [(_, reason)] = store.ingest(write(tmp_path / "c.srt", SRT.replace("00:00:03,000", "3"))).failed
    assert "not read (1)" in reason


def test_subtitles_keep_a_second_speaker_a_repeat_and_what_follows_a_damaged_start(store, tmp_path):
    files = {
        "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ines>Ready?</v> <v Tom>No.</v>\n\n"
        "00:05.000 --> 00:06.000\n<v Ines>No.</v>",
        "b.srt": f"1\n00:00:00,000 --> 00:00:01,000\n\n{SRT}",
    }
    spoken, damaged = read_all(store, tmp_path, files)
    assert spoken == "Ines: Ready?\n\nTom: No.\n\nInes: No." and "brakes" in damaged


def node(parent, role, text, **more):
    content = {"content_type": "text", "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}


def test_chatgpt_s_export_has_what_was_last_shown(store, tmp_path):
    mapping = {
        "root": {"parent": "last", "message": None},
        "rules": node("root", "system", "Be brief."),
        "asked": node("rules", "user", "How do I descale it?", create_time=1767261600.5),
        "first": node("asked", "assistant", "Use bleach."),
        "call": node("asked", "assistant", "search()", recipient="web"),
        "last": node("call", "assistant", "# Steps\n\nBoil vinegar.\ue200cite\ue202turn0\ue201"),
    }
    export = json.dumps([{"title": "Kettle", "mapping": mapping, "current_node": "last"}])
    assert read(store, tmp_path / "conversations.json", export) == (
        "Kettle\n\nUser (2026-01-01 10:00 UTC):\nHow do I descale it?\n\nChatGPT:\n# Steps\n\nBoil vinegar."
    )
    assert best(store, "vinegar").headings == ("Kettle", "Steps")


def message(minute, user, text, **more):
    return {"type": "message", "user": user, "text": text, "ts": f"{1767261600 + 60 * minute}.0001", **more}


def test_slack_s_export_names_its_people_in_a_folder_and_in_an_archive(store, tmp_path):
    day = [
        message(0, "U1", "<@U2> has the van ~today~ &amp; <https://a.org/x|the key>."),
        message(1, "U2", "<@U2> has joined", subtype="channel_join"),
        message(2, "U2", "See <#C1|yard>.", files=[{"name": "map.png"}]),
        message(3, "U2", "Yes.", thread_ts="1767261600.0001"),
    ]
    users = [{"id": "U1", "real_name": "Wren"}, {"id": "U2", "name": "i", "profile": {"real_name": "Ivo"}}]
    files = {"yard/2026-01-01.json": json.dumps(day), "users.json": json.dumps(users)}
    expected = (
        "Wren (2026-01-01 10:00 UTC): @Ivo has the van [struck out: today] & the key (https://a.org/x).\n\n"
        "Ivo (2026-01-01 10:03 UTC): Yes.\n\nIvo (2026-01-01 10:02 UTC): See #yard.\n[file: map.png]"
    )
    assert read_all(store, tmp_path, files)[0] == expected
    assert best(store, "van").attributes == {"date": "2026-01-01", "channel": "yard"}
    assert read(store, tmp_path / "export.zip", zipped(files)).endswith(expected)
    assert "users.json" in store.ingest(write(tmp_path / "alone.json", json.dumps(day))).warnings[0][1]


def test_a_slack_message_of_blocks_alone_is_read(store, tmp_path):
    posted = message(0, "U1", "", blocks=[{"type": "section", "text": {"type": "mrkdwn", "text": "Built."}}])
    assert read(store, tmp_path / "a.json", json.dumps([posted])).endswith("UTC): Built.")
