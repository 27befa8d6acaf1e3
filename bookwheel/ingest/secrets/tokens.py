"""Secrets that are known by their own form, in any file.

Each pattern starts with fixed letters, which `re` finds at the speed of a plain search. A repeat is either
bounded or ends its pattern, so that no text takes quadratic time.
"""

import re
from collections.abc import Iterator

from bookwheel.ingest.secrets.values import Secret, is_placeholder, is_random

# If a pattern has a group, only that is the secret.
_TOKENS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in (
        ("age key", r"AGE-SECRET-KEY-1[A-Z\d]{58}"),
        ("API key", r"sk-[\w-]{32,}"),  # OpenAI, Anthropic and their imitators
        ("Atlassian token", r"ATATT3[\w=-]{100,}"),
        ("AWS key", r"A[KS]IA[A-Z2-7\d]{16}\b"),
        ("Azure secret", r"AccountKey=([\w+/]{40,}=*)"),
        ("Databricks token", r"dapi[\da-f]{32}\b"),
        ("DigitalOcean token", r"do[opr]_v1_[\da-f]{64}"),
        ("Docker token", r"dckr_pat_[\w-]{27,}"),
        ("GitHub token", r"gh[pousr]_[A-Za-z\d]{36,}"),
        ("GitHub token", r"github_pat_\w{60,}"),
        ("GitLab token", r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w\w\.\w{9})?"),
        ("Google key", r"AIza[\w-]{35}"),
        ("Google secret", r"GOCSPX-[\w-]{28}"),
        ("Google token", r"ya29\.[\w.-]{40,}"),
        ("Grafana token", r"gl(?:sa|c)_[\w+/=]{32,}"),
        ("Groq key", r"gsk_[A-Za-z\d]{48,}"),
        ("Hugging Face token", r"hf_[A-Za-z\d]{34,}"),
        ("JSON Web Token", r"eyJ(?<![\w-]eyJ)[\w-]{10,500}+\.eyJ[\w-]{10,8000}+\.[\w-]{20,}"),
        ("Linear key", r"lin_api_[A-Za-z\d]{40}"),
        ("Notion token", r"ntn_[A-Za-z\d]{40,}"),
        ("npm token", r"npm_[A-Za-z\d]{36,}"),
        ("PyPI token", r"pypi-AgE[\w-]{50,}"),
        ("SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}"),
        ("Shopify token", r"shp(?:at|ca|pa|ss)_[\da-fA-F]{32}"),
        ("Slack token", r"x(?:ox[abeprs]|app)-\d[A-Za-z\d-]{20,}"),
        ("Stripe key", r"sk_(?:live|test)_[A-Za-z\d]{20,}"),
        ("Stripe key", r"rk_(?:live|test)_[A-Za-z\d]{20,}"),
        ("Stripe key", r"whsec_[A-Za-z\d+/]{32,}"),
        ("Vault token", r"hv[sb]\.[\w-]{24,}"),
        ("webhook", r"hooks\.slack\.com/(?:services|workflows)/([\w/]{30,})"),
        ("webhook", r"discord(?:app)?\.com/api/webhooks/\d{1,25}/([\w-]{40,})"),
        ("access token", r"Bearer {1,20}([\w.+/~-]{20,}=*)"),
        ("password", r"Basic (?<=: Basic )([A-Za-z\d+/]{16,}=*)"),
    )
]
# Digits after the colon are a port.
_URL_PASSWORD = re.compile(
    r"""://[^\s/:"'<>\[]{0,128}+:(?!(?:\d{1,5}|port|\$?\{\w*\})[/,;?#)])"""
    r"""([^\s"<>@]{0,256}+(?:@[^\s/"<>]{0,64})?)@(?=[\w\[])"""
)
_WORDS = re.compile(r"^(?:[A-Z]?[a-z]{2,}+[-_/.]*+)++$|[a-z]{3}[-_][a-z]{3,12}[-_][a-z]{3}")
_WITHIN_WORD = re.compile(r"(?<=[A-Za-z\d])(?<!\\[nrt])(?<!%[\dA-F]{2})")


def find_tokens(text: str) -> Iterator[Secret]:
    for kind, pattern in _TOKENS:
        for found in pattern.finditer(text):
            token = found[pattern.groups]
            if not _WITHIN_WORD.match(text, found.start()) and not _is_example(token):
                yield Secret(*found.span(pattern.groups), kind)
    for found in _URL_PASSWORD.finditer(text):
        if not is_placeholder(found[1]):
            yield Secret(*found.span(1), "password")


def _is_example(token: str) -> bool:
    """Such as `sk-your-key-goes-here`, the words after "Bearer" in a sentence, or a row of zeros."""
    is_words = bool(_WORDS.search(token)) and not is_random(token)
    return is_placeholder(token) or is_words or len(set(token[-16:])) < 5
