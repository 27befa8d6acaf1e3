"""Named sources, websites, repositories and buckets. Every server is the test's own, on loopback."""

import gzip
import json
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from base64 import b64encode
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from bookwheel import BookwheelError, InputError, Library, NotFoundError
from bookwheel.access import Scope
from bookwheel.cli import commands
from bookwheel.ingest.sources.remote import RemoteSync
from databases import homes
from helpers import WordEmbedder, counts, lacking, names, optional, write
from websites import Reply, Website, page, redirect

SECRET = "hunter2-xyzzy"
TOPICS = ("refunds", "fares", "pets", "bikes")
LOGIN = '<html><body><form>Your name <input name="user"> <input type="password"></form></body></html>'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, library):
    """Where syncs put their downloads. The crawls are quick and short."""
    library.settings = replace(library.settings, crawl_rate="10000", crawl_pages="50")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def site():
    pages = {f"/docs/{topic}": page(f"All about {topic}.") for topic in TOPICS}
    with Website(pages | {"/docs/": page("Start.", *TOPICS)}) as site:
        site.url = f"{site.origin}/docs/"
        yield site


def folder(path, **files):
    for name, text in files.items():
        write(path / f"{name}.md", text)
    return path


def contents(store):
    return {each.name: store.text(each.id).strip() for each in store.documents()}


def ids(store):
    return sorted(each.id for each in store.documents())


# Names


def test_a_named_source_follows_its_name_with_its_ids_and_options(store, tmp_path):
    first = folder(tmp_path / "run-1", a="Sixty days.", b="Same.", old="Fax us.")
    store.ingest(first, name="help", attributes={"team": "ops"}, base_url="https://example.org/help")
    before = ids(store)
    second = folder(tmp_path / "run-2", a="Thirty days.", b="Same.")
    assert counts(store.ingest(second, name="help")) == (0, 1, 1, 1, 0)
    assert set(ids(store)) < set(before)
    store.ingest(folder(second, c="New."))
    assert names(store.documents({"team": "ops"})) == ["help/a.md", "help/b.md", "help/c.md"]
    assert store.documents()[2].url == "https://example.org/help/c.md"
    assert [(s.name, s.location, s.documents) for s in store.sources()] == [("help", str(second), 3)]


@pytest.mark.parametrize("places", [("repo", "repo/docs"), ("repo/docs", "repo"), ("repo", "repo")])
def test_a_name_moves_within_a_folder_or_comes_later(store, tmp_path, places):
    folder(folder(tmp_path / "repo", a="Outer.") / "docs", a="Inner.", b="Other.")
    first, second = (tmp_path / place for place in places)
    store.ingest(first, name=None if first == second else "help")
    store.ingest(second, name="help")
    files = {f"help/{file.relative_to(second)}": file.read_text() for file in second.rglob("*.md")}
    assert contents(store) == files and len(store.sources()) == 1


def test_a_name_that_a_folder_goes_by_is_taken_only_once_the_folder_is_gone(store, tmp_path):
    store.ingest(first := folder(tmp_path / "a" / "help", a="Sixty days."), attributes={"team": "hr"})
    second = folder(tmp_path / "b" / "help", a="Thirty days.")
    with pytest.raises(InputError, match="already called"):
        store.ingest(second, name="help")
    shutil.rmtree(first)
    store.ingest(second, name="help")
    assert contents(store) == {"help/a.md": "Thirty days."}
    assert len(store.documents({"team": "hr"})) == 1


def test_an_empty_checkout_does_not_take_a_name(store, tmp_path):
    store.ingest(folder(tmp_path / "run-1", a="Text."), name="help")
    (tmp_path / "run-2").mkdir()
    with pytest.raises(InputError, match="has no files"):
        store.ingest(tmp_path / "run-2", name="help")
    assert contents(store) == {"help/a.md": "Text."}


@pytest.mark.slow
def test_a_name_replaces_a_source_of_another_kind(store, site, tmp_path):
    store.ingest(folder(tmp_path / "docs", a="Text."), name="help")
    assert counts(store.ingest(site.url, name="help")) == (5, 0, 0, 1, 0)
    with Website(site.pages) as moved:
        assert counts(store.ingest(f"{moved.origin}/docs", name="help")) == (0, 0, 5, 0, 0)
    assert all(each.url.startswith(moved.origin) for each in store.documents())
    assert counts(store.ingest(tmp_path / "docs", name="help")) == (1, 0, 0, 5, 0)


@pytest.mark.parametrize(
    "options",
    [{"name": ""}, {"name": "a/b"}, {"name": 3}, {"base_url": "javascript:x"}, {"base_url": "/help"}],
)
def test_a_bad_name_or_base_url_is_refused(store, tmp_path, options):
    with pytest.raises(InputError):
        store.ingest(folder(tmp_path / "docs", a="Text."), **options)


# Websites


def test_a_second_sync_downloads_only_what_has_changed(store, site):
    site.pages["/docs/index.html"] = site.pages["/docs/"] = page("Start.", *TOPICS, "index.html", "soon")
    assert store.ingest(site.url, dry_run=True).added == 5
    assert counts(store.ingest(site.url)) == (5, 0, 0, 0, 0)
    site.sent.clear()
    assert counts(store.ingest(site.url)) == (0, 0, 5, 0, 0) and site.sent == []
    site.pages |= {"/docs/fares": page("Now cheaper."), "/docs/soon": page("Here."), "/docs/pets": Reply(410)}
    site.pages |= {"/docs/cycles": site.pages["/docs/bikes"], "/docs/bikes": redirect("cycles")}
    changes = {action: name.partition("/")[2] for name, action in store.ingest(site.url).changes}
    assert changes == {
        "added": "soon.html",
        "updated": "fares.html",
        "removed": "pets.html",
        "renamed": "cycles.html",
    }
    assert sorted(site.sent) == ["/docs/cycles", "/docs/fares", "/docs/soon"]
    assert store.search("bikes")[0].url == f"{site.url}cycles"


def test_links_and_redirects_keep_to_the_origin_the_path_and_robots(store, site):
    with Website() as other:
        outside = ["../x", "/docs-old/x", "%2e%2e/x", "..%2fx", "%252e%252e/x", "..\\x", "..;/x", "http://["]
        outside += [
            f"{other.origin}/docs/x",
            f"//{site.origin[7:]}@{other.origin[7:]}/docs/x",
            "file:///docs/x",
        ]
        hops = {f"/docs/hop{n}": redirect(link) for n, link in enumerate(outside)}
        site.pages |= hops | {
            "/robots.txt": "User-agent: *\nDisallow: /*/dr*t$",
            "/docs/loop": redirect("loop"),
        }
        site.pages["/docs/secret"] = page("Private.", head='<meta name="robots" content="noindex">')
        site.pages["/docs/"] = page(
            "Start.", *outside, *hops, "draft", "loop", "secret", "a.png", "pets?page=2#top"
        )
        assert store.ingest(site.url, name="s").added == 2
    assert other.requests == []
    assert site.paths() == {"/robots.txt", "/docs/", "/docs/loop", "/docs/secret", "/docs/pets", *hops}


def test_a_sitemap_gives_the_pages(store, site):
    def sitemap(kind, entry, *paths):
        entries = "".join(f"<{entry}><loc>{site.origin}{path}</loc></{entry}>" for path in paths)
        return f'<{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{kind}>'

    site.pages["/docs/map.xml"] = sitemap(
        "sitemapindex", "sitemap", "/docs/a.xml.gz", "/docs/map.xml", "/b.xml"
    )
    site.pages["/docs/a.xml.gz"] = gzip.compress(
        sitemap("urlset", "url", "/docs/", "/docs/pets", "/x").encode()
    )
    assert store.ingest(f"{site.url}map.xml").added == 2
    assert not {"/b.xml", "/x", "/docs/fares"} & site.paths()
    site.pages["/docs/a.xml.gz"] = LOGIN
    assert counts(store.ingest(f"{site.url}map.xml")) == (0, 0, 2, 0, 1)


TROUBLES = {
    "down": lambda path: Reply(503),
    "refused": lambda path: Reply(401),
    "not found": lambda path: Reply(404),
    "cut off": lambda path: Reply(200, page("Half"), {"Content-Length": 999, "Connection": "close"}),
    "blank": lambda path: "<html><body><script>start()</script></body></html>",
    "login": lambda path: LOGIN.replace("Your", path),
    "single sign-on": lambda path: "<html><title>Sign in</title><form><button>Go on</button></form></html>",
    "notice": lambda path: page(f"Back soon. {path} {time.time()}"),
    "to login": lambda path: LOGIN if "login" in path else redirect("login?next=x"),
    "to a portal": lambda path: page("Welcome.") if "portal" in path else redirect("portal", 302),
    "to outside": lambda path: redirect("/login"),
}


@pytest.mark.parametrize(
    "spared", [pytest.param((), marks=pytest.mark.slow), ("/docs/",)], ids=["all", "most"]
)
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_site_in_trouble_changes_no_document(store, site, trouble, spared):
    store.ingest(site.url)
    before = contents(store)
    site.instead = lambda path: None if path in spared else TROUBLES[trouble](path)
    if spared:
        assert store.ingest(site.url).failed
    else:
        with pytest.raises(InputError, match="Nothing was read"):
            store.ingest(site.url)
    assert contents(store) == before and store.sources()[0].failed
    site.instead = lambda path: None
    assert counts(store.ingest(site.url)) == (0, 0, 5, 0, 0) and not store.sources()[0].failed


def test_new_attributes_reach_a_page_that_is_down(store, site):
    store.ingest(site.url, attributes={"groups": ["public"]})
    site.pages["/docs/fares"] = Reply(status=503)
    assert store.ingest(site.url, attributes={"groups": ["hr"]}).failed
    assert store.documents({"groups": "public"}) == []
    assert len(store.documents({"groups": "hr"})) == 5


def test_a_search_keeps_within_a_site(store, site, tmp_path):
    store.ingest(site.url)
    store.ingest(folder(tmp_path / "local", fares="All about fares."))
    assert {bool(hit.url) for hit in store.search("fares", within=site.url)} == {True}


def test_a_source_that_is_down_does_not_show_its_path(store, tmp_path):
    watching = store.watch(docs := folder(tmp_path / "docs", a="Words."))
    next(watching)
    shutil.rmtree(docs)
    assert str(docs) in next(watching).failed[0][1]
    ((name, reason),) = store.sync_failures()
    assert name == "docs" and str(tmp_path) not in reason


def test_erasing_lists_a_source_that_keeps_out_a_page_with_the_text(library, store, site):
    store.ingest(site.url)
    store.remove(store.search("bikes", mode="keyword")[0].document_id)
    assert ("test", site.url.rstrip("/"), "") in library.erase("bikes", dry_run=True).documents


def test_a_command_that_takes_no_url_does_not_repeat_its_password():
    result = CliRunner().invoke(commands.app, ["search", "fares", f"http://me:{SECRET}@127.0.0.1/"])
    assert result.exit_code == 2 and SECRET not in result.output


def test_a_failing_robots_file_allows_nothing(store, site):
    site.pages["/robots.txt"] = Reply(500)
    with pytest.raises(InputError, match=r"robots\.txt could not be read"):
        store.ingest(site.url)
    assert site.paths() == {"/robots.txt"}


@pytest.mark.slow
def test_a_limit_removes_nothing_and_the_next_sync_goes_on(library, store, site):
    def sync(**limits):
        library.settings = replace(library.settings, **limits)
        return store.ingest(site.url)

    assert counts(sync(crawl_pages="2")) == (2, 0, 0, 0, 1)
    assert counts(sync(crawl_pages="50")) == (3, 0, 2, 0, 0)
    assert counts(sync(crawl_pages="1")) == (0, 0, 1, 0, 1)
    site.pages["/docs/"] += f"<!--{'x' * 2**20}-->"
    assert "CRAWL_MEGABYTES" in sync(crawl_pages="50", crawl_megabytes="1").failed[0][1]
    assert len(store.documents()) == 5


@pytest.mark.slow
def test_the_rate_is_the_slower_of_the_setting_and_the_sites_own(store, site, monkeypatch):
    site.pages["/robots.txt"], pauses = "User-agent: *\nCrawl-delay: 30", []
    monkeypatch.setattr(time, "sleep", pauses.append)
    store.ingest(site.url)
    assert sum(pause > 15 for pause in pauses) == 5


@pytest.mark.slow
def test_patterns_and_removals_hold_for_a_site(store, site):
    store.ingest(site.url, name="s")
    assert counts(store.ingest(site.url, exclude=["pets", "bikes", "fares"])) == (0, 0, 2, 3, 0)
    store.remove("s/refunds.html")
    assert next(store.watch(site.url)).added == 0
    assert store.ingest(site.url, exclude=[]).added == 4


@pytest.mark.slow
def test_a_watch_outlasts_a_site_that_is_down(store, site, monkeypatch):
    monkeypatch.setattr(RemoteSync, "rest", 0)
    monkeypatch.setattr("bookwheel.ingest.sync._SHORTEST_PAUSE", 0)
    monkeypatch.setattr("bookwheel.ingest.sync._PAUSE_PER_LOOK", 0)
    (limit := threading.Timer(30, (stop := threading.Event()).set)).start()
    reports = store.watch(site.url, stop=stop)
    assert next(reports).added == 5
    site.instead = TROUBLES["down"]
    assert counts(next(reports)) == (0, 0, 0, 0, 1)
    site.instead = {"/docs/pets": page("No pets.")}.get
    assert next(reports).updated == 1
    limit.cancel()


# Credentials


def test_credentials_are_sent_and_never_kept_or_shown(library, store, site, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    url = f"{site.url.replace('//', f'//dana:{SECRET}@')}?token={SECRET}"
    site.pages["/docs/"] = page("Start.", f"pets?session={SECRET}", f"fares;jsessionid={SECRET}")
    shown = [store.ingest(url)]
    assert (
        "/docs/pets?token=" + SECRET,
        "Basic " + b64encode(f"dana:{SECRET}".encode()).decode(),
    ) in site.requests
    site.instead = lambda path: redirect(f"/login/{SECRET}?next={SECRET}", 302)
    wrong = [
        url.replace("/docs/", "/wiki.git"),
        url.replace(SECRET, f"12/{SECRET}"),
        url.replace("http", "none"),
    ]
    for each in (url, *wrong):
        with pytest.raises(BookwheelError) as caught:
            store.ingest(each)
        shown.append(caught.value)
    library.export(tmp_path / "export")
    shown += [
        store.sources(),
        store.search("pets"),
        caplog.text,
        (tmp_path / "export/library.jsonl").read_text(),
    ]
    assert "docs/pets" in caplog.text and SECRET not in str(shown)
    assert "/login" not in " ".join(site.paths())


def test_a_key_that_is_no_admins_cannot_reach_sources(library, store, site):
    store.ingest(site.url, name="s")
    limited = library.scoped(Scope(id="key", grants=())).store("test")
    for call in (limited.sources, lambda: limited.ingest(site.url), lambda: limited.remove_source("s")):
        with pytest.raises(BookwheelError):
            call()


# Repositories


def commit(repository, day):
    when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T12:00:00Z")
    git = ["git", "-C", repository, "-c", "user.name=T", "-c", "user.email=t@example.org"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Edit"], ["update-server-info"]):
        subprocess.run([*git, *words], check=True, env=os.environ | when)


def test_a_repository_gives_its_files_with_their_dates(store, tmp_path, scratch):
    wiki = folder(tmp_path / "wiki", a="First.", b="Second.", dated="---\ndate: 2001-01-01\n---\nOwn.")
    (wiki / "link.md").symlink_to(write(tmp_path / "private.md", "Private."))
    commit(wiki, "2024-03-01")
    commit(folder(wiki, **{"b": "Changed.", "größe x": "Third."}), "2025-06-02")
    url = f"git+file://{wiki}#main"
    assert counts(store.ingest(url)) == (4, 0, 0, 0, 0)
    dates = [each.attributes["date"] for each in store.documents()]
    assert dates == ["2024-03-01", "2025-06-02", "2001-01-01", "2025-06-02"]
    (wiki / "a.md").rename(wiki / "c.md")
    (wiki / "b.md").unlink()
    commit(wiki, "2026-01-01")
    assert store.ingest(url).changes == [("wiki/c.md", "renamed"), ("wiki/b.md", "removed")]
    shutil.rmtree(wiki)
    with pytest.raises(InputError, match="could not be cloned"):
        store.ingest(url)
    assert len(store.documents()) == 3 and not list(scratch.iterdir())


@pytest.mark.slow
def test_a_repository_over_http_gets_its_credentials_and_may_be_a_login_page(store, tmp_path):
    commit(wiki := folder(tmp_path / "wiki", a="First."), "2024-03-01")
    files = (file for file in (wiki / ".git").rglob("*") if file.is_file())
    with Website({f"/w.git/{file.relative_to(wiki / '.git')}": file.read_bytes() for file in files}) as site:
        url = f"{site.origin.replace('//', f'//{SECRET}@')}/w.git"
        assert store.ingest(url).added == 1
        assert {header for _, header in site.requests} == {
            "Basic " + b64encode(f"{SECRET}:".encode()).decode()
        }
        for reply in (LOGIN, "", Reply(401, SECRET)):
            site.instead = lambda path, reply=reply: reply or Reply(200)
            with pytest.raises(InputError) as caught:
                store.ingest(url)
            assert SECRET not in str(caught.value)
    assert contents(store) == {"w/a.md": "First."}


# Buckets


def check_file_system(store, system, url):
    for path in ("a.md", "sub/b c.md", ".hidden/c.md"):
        system.makedirs(f"{url}/{path}".rpartition("/")[0], exist_ok=True)
        system.pipe_file(f"{url}/{path}", f"Text of {path}.".encode())
    assert counts(store.ingest(url, base_url="https://example.org")) == (2, 0, 0, 0, 0)
    assert [each.url for each in store.documents()] == [
        "https://example.org/a.md",
        "https://example.org/sub/b%20c.md",
    ]
    assert counts(store.ingest(f"{url}/")) == (0, 0, 2, 0, 0)
    system.pipe_file(f"{url}/a.md", b"Changed.")
    system.rm_file(f"{url}/sub/b c.md")
    assert counts(store.ingest(url)) == (0, 1, 0, 1, 0)
    system.rm_file(f"{url}/a.md")
    with pytest.raises(InputError):
        store.ingest(url)
    assert contents(store) == {"docs/a.md": "Changed."}


def test_any_file_system_of_fsspec(store, tmp_path):
    check_file_system(store, optional("fsspec", "buckets").filesystem("file"), f"file://{tmp_path}/docs")


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """SeaweedFS, which checks signatures."""
    s3fs, program = optional("s3fs", "buckets"), shutil.which("weed") or lacking("seaweedfs")
    identity = {
        "name": "t",
        "credentials": [{"accessKey": "tester", "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    configuration = write(tmp_path / "weed/s3.json", json.dumps({"identities": [identity]}))
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    with ExitStack() as held:
        ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in flags]
    settings = {"ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": SECRET, "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    options = [f"-{flag}={port}" for flag, port in zip(flags, ports, strict=True)]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", f"-s3.config={configuration}", "-dir=."]
    options += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    options += ["-master.telemetry=false", "-master.volumeSizeLimitMB=8", "-s3.port.iceberg=0"]
    with subprocess.Popen([program, "server", *options], cwd=configuration.parent) as server:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", ports[0])):
                    break
                assert server.poll() is None
                time.sleep(0.1)
            # The first write is slow. If it were sent again, its first try could land after a later deletion.
            yield s3fs.S3FileSystem(skip_instance_cache=True, config_kwargs={"read_timeout": 120})
        finally:
            server.kill()


@pytest.mark.slow
def test_a_bucket_on_an_s3_server(store, s3, monkeypatch):
    s3.mkdir("company")
    check_file_system(store, s3, "s3://company/docs")
    s3.pipe_file("company/docs/new.md", b"New.")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"wrong-{SECRET}")
    with pytest.raises(InputError, match="could not be listed") as caught:
        store.ingest("s3://company/docs")
    assert SECRET not in str(caught.value) and names(store.documents()) == ["docs/a.md"]


# Listing, removing and copying


def test_a_removed_source_leaves_no_text(library, store, site, tmp_path, scratch):
    store.ingest(site.url, name="site")
    store.ingest(folder(tmp_path / "docs", a="Outer."))
    store.ingest(folder(tmp_path / "docs/inner", b="Inner."))
    write(scratch / "bookwheel-source-killed/files/page", "All about refunds.")
    assert store.search("refunds") and store.remove_source("site") == 5
    assert store.remove_source(str(tmp_path / "docs")) == 1
    assert names(store.sources()) == ["inner"] and names(store.documents()) == ["inner/b.md"]
    with pytest.raises(NotFoundError):
        store.remove_source("site")
    library.close()
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and b"about refunds" in file.read_bytes()
    ]


@pytest.mark.slow
def test_a_backup_keeps_sources(library, store, site, tmp_path):
    store.ingest(site.url, name="site")
    library.backup(tmp_path / "copy.zip")
    with Library(homes.of(tmp_path / "other"), embedder=WordEmbedder()) as other:
        other.restore(tmp_path / "copy.zip")
        other.settings, copy = library.settings, other.store("test")
        assert (copy.sources(), copy.documents()) == (store.sources(), store.documents())
        site.sent.clear()
        assert copy.ingest(site.url).unchanged == 5 and site.sent == []


@pytest.mark.slow
def test_the_commands(library, site, monkeypatch):
    def run(*words):
        result = CliRunner().invoke(commands.app, [*words, "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    monkeypatch.setattr(commands, "Library", lambda: library)
    monkeypatch.setattr(library, "close", lambda: None)
    assert run("ingest", site.url, "--name", "help")["added"] == 5
    (listed,) = run("sources")
    assert (listed["name"], listed["location"], listed["documents"]) == ("help", site.url[:-1], 5)
    assert listed["synced_at"] and run("sources", "--remove", "help", "--yes") == {"removed": 5}
    monkeypatch.undo()
