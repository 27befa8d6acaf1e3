"""Secrets that are known by the name beside them, or by the file that they are in.

The surer the place, the less a value has to look like a secret. After `api_key =` it has to be random, after
`password:` it needs a digit or a sign, and after `DB_PASSWORD=` or in a file of credentials a word will do.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from bookwheel.ingest.secrets.values import Secret, Span, is_placeholder, is_random

_HEAD = 16_384  # characters that are enough to tell a file's shape
_PASSWORDS_FILE = re.compile(r"(?:^|/)(?:password|(?:[^/]*[._ -])?passwords)(?:\.txt)?$", re.IGNORECASE)
_CREDENTIALS_FILE = re.compile(
    r"(?:^|/)(?:(?:[^/]*\.)?(?:env|envrc|tfstate|tfvars)(?:\.(?!(?:md|rst|html?|pdf|py|[jt]s)$)[\w.-]+)?"
    r"|[._]?(?:netrc|pgpass|npmrc|yarnrc|pypirc|s3cfg|boto|htpasswd|dockercfg|my\.cnf|rclone\.conf|kubeconfig)"
    r"|(?:[^/]*[._-])?(?:credentials?|creds|secrets?)(?:[._-][^/]*)?\.(?:json|ya?ml|toml|ini|properties|cfg|conf)"
    r"|\.?(?:credentials|secrets)|(?:auth|token)\.json)$",
    re.IGNORECASE,
)
_CREDENTIALS_SIGN = re.compile(
    r"(?m)(?:^|; |\() {0,8}(?:aws_secret_access_key ?=|type: (?:service_account|authorized_user)\b"
    r"|terraform_version: |kind: (?:Secret|Config)\b|auths: |client_secret: )|^(?:export )?[A-Z][A-Z\d_]*="
)
_SETTING = re.compile(r"""(?:- |export )?["']?[\w./@-]+["']?(?: *=|:(?: |$))|\[.*\]$|- \S+$|[-{}\[\],]+$""")

# A name, and what links it to its value.
_FIELD = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,80}+)(?P<link>
        (?:\\?["']\]?)?[ \t]{0,40}+(?:=>|:=|=(?!=)|:)[ \t]{0,40}+
      | ["',;]{0,2}+\s{1,40}+"?value"?[:=][ ]?  # name: A, and then value: b
      | >(?=[^<\n]{1,200}+</(?P=name)>)  # <a>b</a>
      | (?<=[A-Z])["'],[ ]?(?=["'][^"'\n]{1,200}+["'][ ]?\))  # define('A', 'b')
    )""",
    re.VERBOSE,
)
# In both patterns, the last group that matches is the value.
_ONE_WORD = re.compile(
    r""""((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'"""
    r"""|((?:(?![;&,][\w. ]{1,30}=|</|\\n|["'`](?!\w)|[.,;:)]{1,3}(?![^\s"']))\S)*+)"""
)
_WHOLE_VALUE = re.compile(
    r"""[|>][-+]?\r?\n(?P<indent>[ ]++)(.*+(?:\n(?P=indent).*+)*+)  # a block of YAML
      | \r?\n[ ]*+-[ ]((?![\w-]++:\s).*+(?:\n[ ]*+-[ ].*+)*+)  # a list
      | "{3}([^"]*+) | "((?:[^"\\]|\\[\s\S])*+)" | '([^']*+)'
      | (?=\([\w./-]{1,80}+:[ ]|\{\s)  # an object, whose fields are judged by their own names
      | ((?:(?![ ]\#|;[ ][\w.-]{1,80}:[ ])[^\r\n])*+)  # up to a comment, or to the JSON reader's next field
    """,
    re.VERBOSE,
)

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD_NAME = re.compile(r"(?:pass(?:word|wd|wort|phrase)|kennwort|mot de passe|\bpwd|\w pass|\w pw)$")
_SECRET_NAME = re.compile(
    r"(?:secrets?|pass(?:word|wd|phrase)s?|\bpwd|\w pass$|\w pw$|(?:\b|api|auth|access)token|\bcredentials?"
    r"|(?:api|access|private|secret|signing|encryption|master|license|shared|app|auth) ?keys?)\b"
)
# These name a secret only in a file of credentials.
_VAGUE_NAME = re.compile(r"\b(?:pass|pw|psk|pin|keys?|tokens|auth|salt|pepper|cookie|dsn|webhook)$")
# Names such as TOKEN_URL, which say something about a secret.
_HARMLESS_NAME = re.compile(
    r"\b(?:nopasswd|public|publishable|page|next|max|min|[be]os|pad|unk|sep|cls|mask)\b"
    r"|\b(?:ids?|name|ur[il]|endpoint|file|path|dir|type|length|size|ttl|timeout|expiry|expires|lifetime|days"
    r"|minutes|seconds|enabled|header|policy|method|algorithm|version|ref|arn|user|username|host|port|domain"
    r"|region|sha|commit|hash|digest|lineage|provider|bucket|fingerprint|(?:certificate|authority) data)$"
)
_PASSWORD = re.compile(r"(?<!\S)(?=\S*?[A-Za-z])(?=\S*?[\d!@#%^&*])\S{6,}")
_OPAQUE = re.compile(r"""["']?(?!//)([\w+/~.-]{20,}=*)""")
_CODE_OR_ADDRESS = re.compile(
    r"[\w.]{1,80}[(\[]|\w{1,20}://|[.~]?/[a-z]{3,20}/|(?:self|this)\.|[a-z_][a-z\d_]{0,40}\.[\w.]*[a-z]{2}$"
    r"|[\w.]*(?:PrivateKey|Str)|[A-Za-z]*(?:_[A-Za-z]+)+$"
)

# Formats in which a secret is known by its place: netrc, pgpass, htpasswd and Terraform's outputs.
_PLACES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^[ \t]*+(?:machine\s++\S++|default)(?:\s++(?:login|account|port)\s++\S++){0,3}+\s++password\s++"
        r"""("[^"\n]*+"|\S++)(?=[ \t]*+$|[ \t]++(?:login|account|machine)\b)""",
        r"^[\w.*/-]++:(?:\d{4,5}|\*):[A-Za-z_*][\w-]*+:[\w.@*-]++:(.+)",
        r"^[\w.@-]++:((?:\$(?:apr1|2[aby]|[156y])\$|\{SHA\})[^\s:]{20,})",
        r"\(value: ([^;\n]{1,400}+); type: string; sensitive: true",
    )
]
_KUBERNETES_DATA = re.compile(r"^( *+)(?:data|stringData):[ \t]*+((?:\n\1 .*+)++)", re.MULTILINE)
_LISTED_PASSWORD = re.compile(
    r"(?m)(?<=[:=] )\S++(?=\r?$)|(?<!\S)(?!\w++://|[\w.+-]++@[\w-]++\.|\S*:\s)" + _PASSWORD.pattern
)

_TABLE = re.compile(r"\|(?<![^\n]\|).*+(?:\n\|.*+)++")
_ROW, _CELL = re.compile(r".+"), re.compile(r"\| *+((?: *+(?:[^|\\ \n]|\\.?))*+)")
_SECRET_COLUMN = re.compile(
    r"(?:\w{1,12} )?(?:pass(?:word|wort|phrase)|kennwort|contrase a|mot de passe|pwd|totp|otp ?auth|cvv"
    r"|secret|secret access key|api key)"
)
_LOGIN_COLUMN = re.compile(r"(?i)\| (?:user|login|account|card) ?(?:name|number)? \|")
_ADDRESS_COLUMN = re.compile(r"(?i)\| (?:address|street|city|district|state) \|")
_SENTENCE = re.compile(r"(?!(?:[a-z]{4,} ){3,}[a-z]{4,}$)\S+ ")  # four long words are a passphrase


def find_credentials(name: str, text: str) -> Iterator[Secret]:
    spans = [*_named_values(text, _holds_credentials(name, text)), *_secret_cells(text)]
    spans += (found.span(1) for pattern in _PLACES for found in pattern.finditer(text))
    if "kind: Secret" in text:
        spans += _kubernetes_values(text)
    if _PASSWORDS_FILE.search(name[-200:]):
        spans += (found.span() for found in _LISTED_PASSWORD.finditer(text))
    return (Secret(start, end, "credential") for start, end in spans if not is_placeholder(text[start:end]))


def _holds_credentials(name: str, text: str) -> bool:
    """By its name, or as a file of settings with a sign of credentials."""
    lines = [line for line in map(str.strip, text[:_HEAD].splitlines()) if line and line[0] not in "#;"]
    are_settings = sum(bool(_SETTING.match(line)) for line in lines) > len(lines) * 0.7
    return bool(
        _CREDENTIALS_FILE.search(name[-200:]) or (are_settings and _CREDENTIALS_SIGN.search(text[:_HEAD]))
    )


def _named_values(text: str, is_credentials: bool) -> Iterator[Span]:
    done = 0  # no value is read twice, which keeps the time linear
    for field in _FIELD.finditer(text):
        words = _words(field["name"])
        if (
            field.end() < done
            or not (is_credentials or _SECRET_NAME.search(words))
            or _HARMLESS_NAME.search(words)
        ):
            continue
        is_secret_name = _SECRET_NAME.search(words) or _VAGUE_NAME.search(words)
        if is_credentials and is_secret_name:
            start, done = _value(_WHOLE_VALUE, text, field.end())
            yield start, done
        elif is_secret_name:
            start, done = _value(_ONE_WORD, text, field.end())
            if _is_secret(field, text[start:done], text[done : done + 40]):
                yield start, done
        elif (value := _OPAQUE.match(text, field.end())) and is_random(value[1]):
            yield value.span(1)
            done = value.end()


def _is_secret(field: re.Match[str], value: str, following: str) -> bool:
    """Outside a file of credentials, what follows a secret's name is often code or prose."""
    name, link = field["name"], field["link"]
    is_password, is_argument = _PASSWORD_NAME.search(_words(name)), following.lstrip().startswith((",", ")"))
    if link == "=" and (is_password or name.isupper()) and not is_argument:
        return not _is_prose(value)  # as in a shell or a connection string
    if _CODE_OR_ADDRESS.match(value) or _is_prose(value):
        return False
    is_constant = name.isupper() and following[:1] in "\"'\r\n;"
    is_setting = "value" in link or (is_constant and link == ": " and "_" in name)  # as in a Compose file
    is_literal = is_constant or link == ">" or _PASSWORD.match(value)
    return is_setting or is_random(value) or bool(is_password and is_literal)


def _is_prose(value: str) -> bool:
    return bool(_SENTENCE.match(value)) and not _PASSWORD.search(value)


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """Both DB_PASSWORD and dbPassword give `db password`."""
    return " ".join(_NAME_WORD.findall(name)).lower()


def _value(pattern: re.Pattern[str], text: str, start: int) -> Span:
    found = pattern.match(text, start)
    return found.span(found.lastindex or 0) if found else (start, start)


def _kubernetes_values(text: str) -> Iterator[Span]:
    for resource in re.finditer(r"(?:(?!---|```).+\n?)+", text):
        if re.search(r"kind: Secret\b", resource[0]):
            for data in _KUBERNETES_DATA.finditer(text, *resource.span()):
                done = data.start(2)
                while field := _FIELD.search(text, done, data.end()):
                    start, done = _value(_WHOLE_VALUE, text, field.end())
                    yield start, done


def _secret_cells(text: str) -> Iterator[Span]:
    """A table's header is its first row, or a later one that has a column of logins."""
    for table in _TABLE.finditer(text):
        columns: set[int] = set()
        for row in _ROW.finditer(text, *table.span()):
            if columns:
                cells = (cell for n, cell in enumerate(_CELL.finditer(text, *row.span())) if n in columns)
                yield from (cell.span(1) for cell in cells if len(cell[1]) > 2 and not _is_prose(cell[1]))
            elif row.start() == table.start() or _LOGIN_COLUMN.search(row[0]):
                columns = _secret_columns(row[0])


def _secret_columns(header: str) -> set[int]:
    """A PIN may also be a postcode, or a pin of a circuit board."""
    has_pins = _LOGIN_COLUMN.search(header) and not _ADDRESS_COLUMN.search(header)
    names = map(_words, _CELL.findall(header))
    return {
        n for n, name in enumerate(names) if _SECRET_COLUMN.fullmatch(name) or (name == "pin" and has_pins)
    }
