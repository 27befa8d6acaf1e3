"""Every secret here is made up when the tests run, so that no scanner takes this file for a leak."""

import base64
import json
import random
import string
import textwrap
from email.message import EmailMessage

import docx
import pytest

from bookwheel import Document
from helpers import best, read, write, write_pdf

BEFORE, AFTER = "The proxy needs this.", "Restart the proxy afterwards."


def made_up(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def encoded(size, seed=0):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def wrapped(text, width=64):
    return [text[start : start + width] for start in range(0, len(text), width)]


def marker(edge, kind="PRIVATE KEY"):
    return f"-----{edge} {kind}-----"


def pem(body, kind="PRIVATE KEY"):
    return "\n".join([marker("BEGIN", kind), *wrapped(body), marker("END", kind)])


def everything(store):
    """All that the store gives out."""
    documents = store.documents()
    hits = store.search("proxy", mode="vector")
    return "\n".join([*(store.text(each.name) for each in documents), repr(documents), repr(hits)])


def leaks(secret, text):
    size = min(len(secret), 10)
    return [part for n in range(len(secret) - size + 1) if (part := secret[n : n + size]) in text]


KEY, TOKEN, PASSWORD = encoded(1210), "ghp" + "_" + made_up(36), made_up(9, string.ascii_lowercase)
LAYOUTS = {
    "plain": lambda key: key,
    "escaped": json.dumps,
    "escaped twice": lambda key: json.dumps(json.dumps(key).replace("/", "\\/")),
    "indented": lambda key: "key: |\n" + textwrap.indent(key, " " * 12),
    "concatenated": lambda key: " +\n".join(f'    "{line}\\n"' for line in key.split("\n")),
    "appended": lambda key: "\n".join(f'builder.append("{line}");' for line in key.split("\n")),
    "crlf": lambda key: key.replace("\n", "\r\n"),
    "quoted": lambda key: textwrap.indent(key, "> > "),
    "logged": lambda key: textwrap.indent(key, "2026-01-05 10:00:00 DEBUG "),
    "logged with words": lambda key: textwrap.indent(key, "2026-01-05T10:00:00Z INFO read from disk: "),
    "logged with no end": lambda key: textwrap.indent(key.rpartition("\n")[0], "Jan 5 10:00:00 proxy[7]: "),
    "narrow": lambda key: "\n".join(
        line if "-" in line else "\n".join(wrapped(line, 12)) for line in key.split("\n")
    ),
    "joined": lambda key: key.replace("\n", ""),
    "wrapped again": lambda key: textwrap.fill(key, 50, break_on_hyphens=False),
    "paragraphs": lambda key: key.replace("\n", "\n\n").replace("-----", "—–"),
    "cell": lambda key: "| Host | Key |\n| --- | --- |\n| north | " + key.replace("\n", "<br>") + " |",
    "no end": lambda key: key.rpartition("\n")[0],
    "no beginning": lambda key: key.partition("\n")[2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_key_is_masked_in_any_layout_and_the_rest_keeps_its_place(store, layout):
    chance = random.Random(layout)
    for seed in range(8):
        body = encoded(chance.choice([48, 121, 400, 1190, 2350]) + chance.randrange(48), seed)
        kind = chance.choice(["", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "]) + "PRIVATE KEY"
        text = f"{BEFORE}\n\n{LAYOUTS[layout](pem(body, kind))}\n\n{AFTER}"
        [(_, warning)] = store.add([Document("a", text)]).warnings
        kept = store.text("a")
        assert "private key" in warning and not leaks(body, kept)
        assert kept.startswith(BEFORE) and kept.endswith(AFTER)
        assert (len(kept), kept.count("\n")) == (len(text), text.count("\n"))


LINES = "\n".join(wrapped(KEY))
PGP, RSA = "PGP PRIVATE KEY BLOCK", "RSA PRIVATE KEY"
ENCODED = base64.b64encode(pem(KEY).encode()).decode()
PUBLIC = encoded(200, seed=1)
FILES = {  # the content, its secret, and something that must stay
    "first.txt": (f"{pem(KEY)}\n{AFTER}", KEY, AFTER),
    "bundle.pem": (f"{pem(KEY)}\n{pem(PUBLIC, 'CERTIFICATE')}", KEY, pem(PUBLIC, "CERTIFICATE")),
    "pgp.txt": (f"{marker('BEGIN', PGP)}\nComment: made for the proxy\n\n{LINES}\n\n{AFTER}", KEY, AFTER),
    "locked.txt": (f"{marker('BEGIN', RSA)}\nProc-Type: 4,ENCRYPTED\n\n{LINES}\n{AFTER}", KEY, AFTER),
    "a.ppk": (f"Public-Lines: 1\n{PUBLIC}\nPrivate-Lines: 26\n{LINES}\nPrivate-MAC: 00", KEY, PUBLIC),
    "bare.md": (f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{LINES}\n\n{AFTER}", KEY, AFTER),
    "cluster": (f"client-certificate-data: {PUBLIC}\nclient-key-data: {ENCODED}\n", ENCODED, PUBLIC),
    "encoded.md": ("\n".join([*wrapped(ENCODED, 76), "", AFTER]), ENCODED, AFTER),
    "jwks.json": (json.dumps({"kty": "EC", "x": made_up(44), "d": made_up(43)}), made_up(43), made_up(44)),
    "account.json": (
        json.dumps({"type": "service_account", "private_key": pem(KEY), "a": "north"}),
        KEY,
        "north",
    ),
    "production.env": (f"REGION=north\nexport DB_PASS='{PASSWORD} two'\n", PASSWORD, "REGION=north"),
    "other.env": (f"MAPS={made_up(32)}\nTOKEN_TTL=3600 # seconds\n", made_up(32), "TOKEN_TTL=3600"),
    "settings.txt": (f"REGION=north\nSMTP_PASSWORD={PASSWORD}\n", PASSWORD, "REGION=north"),
    "credentials": (f"[default]\naws_secret_access_key = {encoded(30)}\n", encoded(30), "[default]"),
    "_netrc": (f"machine example.org\n  login dana\n  password {PASSWORD}\n", PASSWORD, "login dana"),
    "pgpass.conf": (f"db.example.org:5432:*:dana:{PASSWORD}\n", PASSWORD, "dana"),
    "npmrc": (f"//registry.example.org/:_authToken={PASSWORD}\n", PASSWORD, "registry.example.org"),
    "client_secret_1.json": (
        json.dumps({"web": {"client_secret": PASSWORD, "a": "north"}}),
        PASSWORD,
        "north",
    ),
    "export.csv": (f"name,url,username,password,note\nBank,,dana,{PASSWORD},north\n", PASSWORD, "north"),
    "terraform.tfstate": (
        json.dumps({"outputs": {"db": {"value": PASSWORD, "type": "string", "sensitive": True}}}),
        PASSWORD,
        "outputs",
    ),
    "cluster.yaml": (
        f"kind: ConfigMap\ndata:\n  region: north\n---\ndata:\n  db: {PASSWORD}\nkind: Secret\n",
        PASSWORD,
        "region: north",
    ),
    "secrets.yml": (f"password: |\n  {PASSWORD}\nregion: north\n", PASSWORD, "region: north"),
    "compose.yml": (
        f"db:\n  image: postgres\n  environment:\n    DB_PASSWORD: {PASSWORD}\n",
        PASSWORD,
        "image",
    ),
    "app.ini": (f"[db]\nuser = dana\npassword = {PASSWORD}7\n", PASSWORD, "user = dana"),
    "client.py": (f'def connect():\n    return Client(api_key="{made_up(32)}")\n', made_up(32), "Client"),
    "url.md": (f"Use postgres://dana:{PASSWORD}@db.example.org/app today.", PASSWORD, "@db.example.org/app"),
    "heading.md": (f"---\ntitle: Use {TOKEN}\nold: {TOKEN}\n---\n# *Use* {TOKEN}\n\n{AFTER}", TOKEN, AFTER),
    "broken.md": (f"---\ntitle: a\nold: {TOKEN}: b\n---\n{AFTER}", TOKEN, AFTER),
    "header.csv": (f"Host,{TOKEN}\n" + "north,proxy\n" * 400, TOKEN, "north"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_secret_is_masked_and_reported(store, embedder, tmp_path, name):
    content, secret, harmless = FILES[name]
    report = store.ingest(write(tmp_path / name, content))
    assert any("masked" in warning for _, warning in report.warnings)
    assert harmless in store.text(name)
    assert not leaks(secret, everything(store) + repr(report) + repr(embedder.seen))


SIGNED = made_up(5) + "7!" + made_up(6)
SETTINGS = [  # § stands for the password
    ("a.csv", "Name,Password,Notes\nBank,§,north\n"),
    ("a.csv", "Title,Password\nnorth,§\n"),
    ("a.csv", "Username,PIN\nnorth,§\n"),
    ("a.csv", "Town,Staff\nnorth,many\nLogin,Password\ndana,§\n"),
    ("a.py", 'connect("Password=§;Server=north")'),
    ("a.md", "Use Server=north;Password=§ to connect."),
    ("a.md", "Use `host=db password=§ dbname=north`."),
    ("a.md", "Open jdbc:mysql://db/app?password=§&region=north today."),
    ("a.md", "Use postgres://app:§/§@north today."),
    ("a.md", "Use postgres://app:§@§@north today."),
    ("a.env", "SECRETKEY=§\nREGION=north"),
    ("a.env", 'DB_PASSWORD="§\n§"\nREGION=north'),
    ("a.env", "DB_PASSWORD='§\r\n§'\r\nREGION=north"),
    ("secrets.yml", "api_keys:\n  - §\n  - §\nregion: north"),
    ("secrets.yml", "api_keys: [§, §]\nregion: north"),
    ("secrets.yml", "api_keys:\n- name: north\n  key: §"),
    ("pod.yaml", "env:\n  - name: DB_PASSWORD\n    value: §\n  - name: REGION\n    value: north"),
    ("pod.yaml", 'env:\n  - name: "API_TOKEN"\n    value: "§"\n  - name: REGION\n    value: north'),
    ("task.json", '{"env": [{"name": "DB_PASSWORD", "value": "§"}], "region": "north"}'),
    ("settings.xml", "<server><id>north</id><password>§</password></server>"),
    ("web.config", '<add key="SMTP_PASSWORD" value="§" region="north" />'),
    ("wp-config.php", "<?php\ndefine( 'DB_PASSWORD', '§' );\ndefine('DB_HOST', 'north');"),
    ("settings.py", "DATABASES = {\n    'default': {'PASSWORD': '§', 'HOST': 'north'},\n}"),
    ("Dockerfile", "FROM north\nENV DB_PASSWORD=§\nRUN make"),
    ("compose.yml", "db:\n  environment:\n    - DB_PASS=§\n    - REGION=north"),
    ("compose.yml", "db:\n  environment:\n    API_TOKEN: §\n    REGION: north"),
    ("passwords.txt", "The north office\nrouter: §\nPassword = §\n"),
]


@pytest.mark.parametrize("password", [PASSWORD, SIGNED, f"${PASSWORD}_pass", f"[{SIGNED}]"])
@pytest.mark.parametrize(("name", "content"), SETTINGS)
def test_any_password_is_masked_where_its_place_shows_what_it_is(store, tmp_path, name, content, password):
    text = read(store, tmp_path / name, content.replace("§", password))
    assert "north" in text and not any(part in text for part in wrapped(password, 5)[:2])


@pytest.mark.parametrize("content", ["Bank, dana, §", "password: §", "login(user, password='§')"])
def test_a_password_with_a_digit_needs_less_of_a_place(store, tmp_path, content):
    name = "passwords.txt" if "Bank" in content else "notes.md"
    assert SIGNED not in read(store, tmp_path / name, content.replace("§", SIGNED))


@pytest.mark.parametrize("name", ["password: ", "DB_PASSWORD="])
@pytest.mark.parametrize("tag", ["del", "span hidden"])
def test_a_value_that_is_struck_out_or_hidden_is_masked(store, tmp_path, name, tag):
    text = read(store, tmp_path / "a.html", f"<p>North {name}<{tag}>{SIGNED}</{tag.split()[0]}></p>")
    assert "North" in text and SIGNED not in text


@pytest.mark.parametrize("label", ["priv", "privateExponent", "prime1", "coefficient"])
def test_the_private_numbers_that_openssl_prints_are_masked(store, tmp_path, label):
    private, public = (wrapped(random.Random(seed).randbytes(32).hex(":"), 45) for seed in (1, 2))
    content = "\n    ".join([f"{label}:", *private]) + "\n" + "\n    ".join(["pub:", *public])
    text = read(store, tmp_path / "a.txt", content)
    assert not any(line in text for line in private) and all(line in text for line in public)


@pytest.mark.parametrize(
    "content",
    [
        "Name,Email,PIN\nAsha,asha@example.org,560001",
        "Account,City,PIN\nAsha,Mysuru,570001",
        "Service,PIN\nFan,GPIO17",
        "Account,Password\nGuest,Ask at the front desk\nStaff,changed every 90 days",
        "Site,Secret\nBakery,Rest the dough overnight.",
        "Option,Meaning\npassword,What to sign in with\ntimeout,Seconds",
    ],
)
def test_a_column_without_secrets_stays(store, tmp_path, content):
    assert store.ingest(write(tmp_path / "a.csv", content)).warnings == []


@pytest.mark.parametrize(
    ("prefix", "length"),
    [
        ("ghp_", 36),
        ("glpat-", 20),
        ("sk-proj-", 80),
        ("AIza", 35),
        ("xoxb-1", 40),
        ("hf_", 34),
        ("Bearer ", 30),
    ],
)
def test_a_token_is_masked_in_prose_and_in_a_given_title(store, prefix, length):
    token = prefix + made_up(length)
    store.add([Document("a", f"Sign in with {token}. {AFTER}", title=f"About {token}")])
    assert AFTER in store.text("a") and not leaks(made_up(length), everything(store))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("guide.md", f"It begins with `{marker('BEGIN')}` and ends with `{marker('END')}`."),
        ("sample.md", f"{marker('BEGIN')}\n...paste your key here...\n{marker('END')}"),
        ("public.md", f"Keep the {marker('BEGIN')} file. Send: ssh-rsa AAAA{PUBLIC}"),
        ("public.pem", pem(PUBLIC, "PUBLIC KEY")),
        ("ids.txt", f"sha256: {made_up(64, '0123456789abcdef')}\nid: 5f0c1d2e-7a41-4b09-8c55-3e1f6a9b2d70"),
        ("login.py", "password = get_password()\nAPI_KEY = os.environ['API_KEY']\ntoken = self.token2"),
        ("example.env", "API_KEY=your-key-here\nPASSWORD=changeme\nSECRET=\nTOKEN=${TOKEN}\nAUTH=true"),
        ("urls.md", "Use postgres://user:password@host/db, or http://localhost:8000/@dana."),
        ("secrets.md", "Password: at least twelve letters. The secret: patience."),
        ("api.md", "Send Bearer authentication/authorization, or use Bearer authorization-headers."),
        ("trade-secrets.yaml", "key_points:\n  - Keep the recipe locked up\nkey_people: Dana and Ines"),
        ("sign.py", "private_key: ed25519.Ed25519PrivateKey\nsigning_key: Ed25519PrivateKey"),
        ("call.py", "connect(\n    user=name, password=given\n)\nBAD_PASSWORD = 'bad_password'"),
        ("def.py", "def open(user, password=None):\n    go(password=parts['password'])\n\nUSER_PASSWORD = 1"),
        ("sudoers.txt", "sudo: ALL=(ALL) NOPASSWD:ALL"),
        ("reset-password.txt", "Call extension B2041a.\nHours: weekdays"),
        ("sample.env", "PASSWORD=[your password]\nSECRET=$OTHER\nTOKEN=[REDACTED]"),
        ("labels.yml", "password: Password\nforgot_password: Forgot your password?"),
    ],
)
def test_what_only_looks_like_a_secret_stays(store, tmp_path, name, content):
    assert store.ingest(write(tmp_path / name, content)).warnings == []
    assert store.text(name) == content


def test_a_key_is_masked_in_word_and_across_the_pages_of_a_pdf(store, tmp_path):
    lines = [BEFORE, *pem(KEY).split("\n"), AFTER]
    document = docx.Document()
    for line in lines:
        document.add_paragraph(line)
    document.add_table(1, 2).cell(0, 1).text = pem(KEY)
    document.save(tmp_path / "a.docx")
    for file in (tmp_path / "a.docx", write_pdf(tmp_path / "a.pdf", lines[:12], lines[12:])):
        assert AFTER in read(store, file)
    assert not leaks(KEY, everything(store))


def test_an_attachment_is_known_by_its_own_name(store, tmp_path):
    message = EmailMessage()
    message["Subject"] = "Settings"
    message.set_content(f"{BEFORE}\n{AFTER}\nThe key: patience.")
    message.add_attachment(f"region=north\npassword={PASSWORD}\n", filename="production.env")
    text = read(store, tmp_path / "a.eml", bytes(message))
    assert PASSWORD not in text and "north" in text and "patience" in text


def test_a_long_key_makes_no_passages_of_its_own(store, tmp_path):
    read(store, tmp_path / "a.txt", f"{BEFORE}\n\n{pem(encoded(60_000))}\n\n{AFTER}")
    assert store.documents()[0].passages <= 3
    assert AFTER in best(store, "afterwards").text


def test_a_memory_is_kept_as_it_was_told(library):
    assert TOKEN in library.memory().remember(f"The token is {TOKEN}.").text
