"""Secrets that are known by the name beside them, or by the file that they are in.

The more a file looks like one of credentials, the less a value has to look like a secret:

- in any file, `api_key = ...` is masked if its value is random;
- in a file of settings, `password: ...` is masked unless its value is a plain word or a number;
- in a file of credentials, all but placeholders are, and so is a random value under any name.
"""

import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache

from bookwheel.ingest.secrets.values import Secret, is_placeholder, is_random

_Kind = Enum("_Kind", "ANY SETTINGS CREDENTIALS")

_HEAD = 16_384  # characters that are enough to tell a file's shape
_CREDENTIALS_NAME = re.compile(
    r"(?:^|/)(?:(?:[^/]*\.)?(?:env|envrc|tfstate|tfvars)(?:\.(?!(?:md|rst|html?|pdf|py|[jt]s)$)[\w.-]+)?"
    r"|[._]?(?:netrc|pgpass|npmrc|yarnrc|pypirc|s3cfg|boto|htpasswd|dockercfg|my\.cnf|rclone\.conf|kubeconfig)"
    r"|(?:[^/]*[._-])?(?:credentials?|creds|secrets?)(?:[._-][^/]*)?\.(?:json|ya?ml|toml|ini|properties|cfg|conf)"
    r"|\.?(?:credentials|secrets)|(?:auth|token)\.json)$",
    re.IGNORECASE,
)
_CREDENTIALS_SIGN = re.compile(
    r"(?:^|; |\() {0,8}(?:aws_secret_access_key ?=|type: (?:service_account|authorized_user)\b"
    r"|terraform_version: |kind: (?:Secret|Config)\b|auths: |client_secret: )",
    re.MULTILINE,
)
_SETTING = re.compile(r"""(?:- |export )?["']?[\w./@-]+["']?(?: *=|:(?: |$))|\[.*\]$|- \S+$|[-{}\[\],]+$""")
_VARIABLE = re.compile(r"(?:export )?[A-Z][A-Z\d_]*=")

_FIELD = re.compile(r"""(?<![\w.-])([\w.-]{1,80}+)(?:\\?["']\]?)?([ \t]{0,40}+(?:=>|:=|=|:)[ \t]{0,40}+)""")
_OBJECT = re.compile(r"\([\w./-]{1,80}+: |\{\s")  # whose fields are judged by their own names
_QUOTED = r"""\"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'"""
_ONE_WORD = re.compile(rf"""{_QUOTED}|([^\s"',;&)`]*)""")
# Up to a comment, or to the next field in a line that the JSON reader wrote.
_WHOLE_VALUE = re.compile(
    rf"""[|>][-+]?\n(?P<indent> ++)(.*+(?:\n(?P=indent).*+)*+)|{_QUOTED}|((?:(?! #|; [\w.-]{{1,80}}: ).)*+)"""
)
_HINTS = [
    re.compile(word + rb"""[\w.-]{0,40}+[\\"'\] \t]{0,43}+[:=]""")
    for word in (b"secret", b"pass", b"pwd", b"token", b"key", b"credential")
]
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_NAME = re.compile(
    r"(?:secrets?|password|passwd|passphrase|\bpwd|(?:\b|api|auth|access)token|apikey|\bcredentials?"
    r"|(?:api|access|private|secret|signing|encryption|master|license|shared|app|auth) key)\b"
)
_CREDENTIAL_NAME = re.compile(r"\b(?:pass|pw|psk|pin|keys?|auth|salt|pepper|cookie|dsn|webhook)\b")
# Names such as TOKEN_URL, which say something about a secret.
_HARMLESS_NAME = re.compile(
    r"\b(?:public|publishable|page|next|max|min|[be]os|pad|unk|sep|cls|mask)\b"
    r"|\b(?:ids?|name|ur[il]|endpoint|file|path|dir|type|length|size|ttl|timeout|expiry|expires|lifetime|days"
    r"|minutes|seconds|enabled|header|policy|method|algorithm|version|ref|arn|user|username|host|port|domain"
    r"|region|sha|commit|hash|digest|lineage|provider|bucket|fingerprint|(?:certificate|authority) data)$"
)
_PASSWORD = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!@#%^&*])[^\s(\[]{6,}")
_OPAQUE = re.compile(r"[\w+/~.-]{20,}=*")
_CODE_OR_ADDRESS = re.compile(r"[\w.]{1,80}[(\[]|\w{1,20}://|[a-z_]{2,40}\.[A-Za-z_.]+$|[.~]?/[a-z]{3,20}/")

_NETRC = re.compile(
    r"""^[ \t]*+(?:machine\s++\S++|default)(?:\s++(?:login|account|port)\s++\S++){0,3}+\s++password\s++"""
    r"""("[^"\n]*+"|\S++)(?=[ \t]*+$|[ \t]++(?:login|account|machine)\b)""",
    re.MULTILINE,
)
_PGPASS = re.compile(r"^[\w.*/-]++:(?:\d{4,5}|\*):[A-Za-z_*][\w-]*+:[\w.@*-]++:(.+)", re.MULTILINE)
_HTPASSWD = re.compile(r"^[\w.@-]++:((?:\$(?:apr1|2[aby]|[156y])\$|\{SHA\})[^\s:]{20,})", re.MULTILINE)
_KUBERNETES_DATA = re.compile(r"^( *+)(?:data|stringData):[ \t]*+((?:\n\1 .*+)++)", re.MULTILINE)
_TERRAFORM_OUTPUT = re.compile(r"\(value: ([^;\n]{1,4000}+); type: string; sensitive: true")

_TABLE = re.compile(r"\|(?<![^\n]\|).*+(?:\n++\|.*+)++")
_CELL = re.compile(r"\|((?:[^|\\\n]|\\.?)*+)")
_SECRET_COLUMN = re.compile(
    r"(?:\w{1,12}[ _])?(?:password|passwort|kennwort|contraseña|mot de passe|passphrase|pwd|totp|otp ?auth"
    r"|secret|secret access key|api[ _]key|pin|cvv)",
    re.IGNORECASE,
)
_ACCOUNT_COLUMN = re.compile(
    r"user|login|account|e-?mail|ur[il]|site|host|service|key id|benutzer|usuario|identifiant", re.IGNORECASE
)


def find_credentials(name: str, text: str) -> Iterator[Secret]:
    kind = _kind_of(name, text)
    spans = [*_named_values(text, kind), *_unnamed_values(text, kind), *_password_columns(text)]
    return (Secret(start, end, "credential") for start, end in spans if not is_placeholder(text[start:end]))


def _kind_of(name: str, text: str) -> _Kind:
    if _CREDENTIALS_NAME.search(name[-200:]):
        return _Kind.CREDENTIALS
    lines = [line for line in map(str.strip, text[:_HEAD].splitlines()) if line and line[0] not in "#;"]
    if sum(bool(_SETTING.match(line)) for line in lines) <= len(lines) * 0.7:
        return _Kind.ANY
    are_variables = sum(bool(_VARIABLE.match(line)) for line in lines) > len(lines) * 0.7
    return _Kind.CREDENTIALS if are_variables or _CREDENTIALS_SIGN.search(text[:_HEAD]) else _Kind.SETTINGS


def _named_values(text: str, kind: _Kind) -> Iterator[tuple[int, int]]:
    done = 0  # no value is read twice, which keeps the time linear
    for field in _FIELD.finditer(text) if kind is _Kind.CREDENTIALS else _likely_fields(text):
        if field.end() < done or _OBJECT.match(text, field.end()):
            continue
        words = _words(field[1])
        is_variable = field[1].isupper() and field[2] in ("=", ": ")  # as in a Compose file
        is_strict = kind is _Kind.CREDENTIALS or (kind is _Kind.SETTINGS and is_variable)
        if _is_secret_name(words, is_strict=kind is _Kind.CREDENTIALS):
            start, done = _value(_WHOLE_VALUE if is_strict else _ONE_WORD, text, field.end())
            if is_strict or _looks_secret(text[start:done], words, kind):
                yield start, done
        elif kind is _Kind.CREDENTIALS and not _HARMLESS_NAME.search(words):
            value = _OPAQUE.match(text, field.end() + text.startswith(("'", '"'), field.end()))
            if value and is_random(value[0]) and not value[0].startswith("//"):
                yield value.span()
                done = value.end()


def _likely_fields(text: str) -> Iterator[re.Match[str]]:
    """Those near a word such as "token". Plain searches for these are much quicker than `_FIELD`."""
    lower = text.encode("ascii", "replace").lower()  # unlike `str.lower`, this keeps the offsets
    done = 0
    for end in sorted(found.end() for hint in _HINTS for found in hint.finditer(lower)):
        for field in _FIELD.finditer(text, max(done, end - 130), end + 42):
            if field.start() < end:
                yield field
                done = field.end()


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """Both DB_PASSWORD and dbPassword give `db password`."""
    return " ".join(_NAME_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def _is_secret_name(words: str, *, is_strict: bool) -> bool:
    is_secret = _SECRET_NAME.search(words) or (is_strict and _CREDENTIAL_NAME.search(words))
    return bool(is_secret) and not _HARMLESS_NAME.search(words)


def _value(pattern: re.Pattern[str], text: str, start: int) -> tuple[int, int]:
    """Without its quotation marks."""
    found = pattern.match(text, start)
    return found.span(found.lastindex or 0) if found else (start, start)


def _looks_secret(value: str, words: str, kind: _Kind) -> bool:
    if _CODE_OR_ADDRESS.match(value):
        return False
    is_password = kind is _Kind.SETTINGS and "token" not in words and bool(_PASSWORD.fullmatch(value))
    return is_password or is_random(value)


def _unnamed_values(text: str, kind: _Kind) -> Iterator[tuple[int, int]]:
    """In formats where a secret is known by its place."""
    has_colons = _PGPASS.search(text, 0, _HEAD) or _HTPASSWD.search(text, 0, _HEAD)
    patterns = [_NETRC] * ("machine " in text or "default login" in text) + [_PGPASS, _HTPASSWD] * bool(
        has_colons
    )
    for pattern in patterns + [_TERRAFORM_OUTPUT] * (kind is _Kind.CREDENTIALS):
        yield from (found.span(1) for found in pattern.finditer(text))
    if "kind: Secret" in text:
        yield from _kubernetes_values(text)


def _kubernetes_values(text: str) -> Iterator[tuple[int, int]]:
    for resource in re.finditer(r"(?:(?!---|```).+\n?)+", text):
        if re.search(r"kind: Secret\b", resource[0]):
            for data in _KUBERNETES_DATA.finditer(text, *resource.span()):
                done = data.start(2)
                while field := _FIELD.search(text, done, data.end()):
                    start, done = _value(_WHOLE_VALUE, text, field.end())
                    yield start, done


def _password_columns(text: str) -> Iterator[tuple[int, int]]:
    """In a table of accounts, such as a password manager's export."""
    for table in _TABLE.finditer(text):
        if "pass" not in table[0].lower() and not _SECRET_COLUMN.search(table[0], 0, 1000):
            continue
        columns: list[int] = []
        for row in re.compile(".+").finditer(text, *table.span()):
            cells = list(_CELL.finditer(text, *row.span()))
            for cell in (cells[n] for n in columns if n < len(cells)):
                yield cell.end() - len(cell[1].lstrip()), cell.start(1) + len(cell[1].rstrip())
            columns = columns or _secret_columns([cell[1].strip(" *`") for cell in cells])


def _secret_columns(header: list[str]) -> list[int]:
    columns = [n for n, name in enumerate(header) if _SECRET_COLUMN.fullmatch(name)]
    others = (name for name in header if len(name) <= 20 and not _SECRET_COLUMN.fullmatch(name))
    return columns[:8] if columns and any(map(_ACCOUNT_COLUMN.search, others)) else []
