"""Recognising an agent's secrets: references to the host's, and keys typed into its folder."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import JsonValue

MAX_KEY_FILE_LENGTH = 1 << 20
MIN_KEY_LENGTH = 8  # a placeholder such as EMPTY or test must not be blanked in an agent's code
WELL_KNOWN_KEY = r"\b(?:sk-|hf_|gh[opsu]_|github_pat_|AIza)(?=[a-z_-]*[A-Z\d])[\w-]{16,}"

_REFERENCE = re.compile(r"\$\{\{\s*secrets\.(\w+)\s*\}\}")
_SECRET_NAME = re.compile(
    r"(^|[_.-])(key|auth|pass|pat)$|api[_-]?key|secret|passw(or)?d|credential|authorization|token$"
    r"|^(anthropic|comet|gemini|github|groq|hf|huggingface|kaggle|neptune|openai|wandb)$",
    re.IGNORECASE,
)
# Names of ordinary settings that would otherwise be mistaken for secrets.
_HARMLESS_NAME = re.compile(
    r"(^|[_.-])(cache|group|id|index|label|metric|primary|sort|target)[_.-]key$"
    r"|(^|[_.-])(bos|cls|end|eos|mask|max|pad|sep|start|stop|unk)[_.-]token$"
    r"|(^|[_.-])(checksum|commit|digest|dir|env|file|hash|id|md5|model|name|path|rev|revision"
    r"|sha\d*|uuid|var|version)$",
    re.IGNORECASE,
)
# The password in an address, a key in its query or in a header, and a well-known service's key.
_SECRET_TEXT = re.compile(
    r"://[^/\s:@]*:([^/\s@]+)@"
    r"|(?i:(?:api[_-]?key|(?<![a-z_])key|(?<![a-z_])token|access_token|secret|password)=)([^&\s]+)"
    r"|\bBearer ([\w.~+/=-]{8,})"
    rf"|({WELL_KNOWN_KEY})"
)
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ \t]*[:=][ \t]*("[^"\n]*"|'[^'\n]*'|[^\s,{}]+)"""
)
_KEY_FILE = re.compile(
    r"(?!.*\.(example|sample|template)$)"
    r"(\.env([._-].*)?|.*\.env|\.envrc|[._]netrc|\.git-credentials|\.npmrc|\.pypirc|kaggle\.json"
    r"|id_(rsa|dsa|ecdsa|ed25519)|\.?(secrets?|credentials)(\.(json|toml|txt|ya?ml))?)",
    re.IGNORECASE,
)
_KEY_FOLDERS = (".aws", ".azure", ".huggingface", ".kaggle", ".kube", ".ssh")


def host_variables(value: JsonValue) -> list[str]:
    """The names in each `${{ secrets.NAME }}`."""
    return list(dict.fromkeys(_REFERENCE.findall(str(value))))


def has_mistyped_reference(value: JsonValue) -> bool:
    return "${{" in _REFERENCE.sub("", str(value))


def resolved(value: JsonValue) -> str:
    return _REFERENCE.sub(lambda match: os.environ[match[1]], str(value))


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) and not _HARMLESS_NAME.search(name))


def typed_secrets(value: JsonValue, key: str = "") -> Iterator[str]:
    """The values that have a secret's name, or that look like a key under any name."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from typed_secrets(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from typed_secrets(item, key)
    elif isinstance(value, str) or (isinstance(value, int) and len(str(value)) >= MIN_KEY_LENGTH):
        text = _REFERENCE.sub(" ", str(value))
        found = ["".join(groups) for groups in _SECRET_TEXT.findall(text)]
        if is_secret_name(key) and text == str(value) and text:
            found.insert(0, text)
        elif not _HARMLESS_NAME.search(key) and not text.startswith(("/", "./", "~/")):
            found += filter(_looks_random, re.findall(r"[\w+-]{20,}", text))
        yield from dict.fromkeys(found)


def long_typed_secrets(value: JsonValue, key: str = "") -> set[str]:
    """Like `typed_secrets`, but without short placeholders such as EMPTY."""
    return {text for text in typed_secrets(value, key) if len(text) >= MIN_KEY_LENGTH}


def secrets_in_file(path: Path) -> set[str]:
    """The secrets in a file of `NAME=value` or `name: value` settings, and in its comments."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return set()
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        text = _REFERENCE.sub("$", stream.read(MAX_KEY_FILE_LENGTH))
    found = long_typed_secrets(re.findall(rf"{WELL_KNOWN_KEY}|://\S+@", text))
    for name, value in _SETTING.findall(text):
        if not value.strip("\"'").startswith(("$", "*", "&")):  # a variable, or YAML's alias
            found |= long_typed_secrets(value.strip("\"'"), name)
    return found


def secrets_in_folder(folder: Path) -> set[str]:
    """The secrets that are typed into an agent's config, or into a key file beside it."""
    files = [*filter(is_key_file, folder.glob("*")), *folder.glob("config.y*")]
    return {secret for file in files for secret in secrets_in_file(file)}


def is_key_file(path: Path) -> bool:
    """Whether it is a `.env` or the like. A folder of that name is a virtual environment."""
    is_key = bool(_KEY_FILE.fullmatch(path.name)) and not os.path.isdir(path)
    return is_key or path.name in _KEY_FOLDERS


def _looks_random(word: str) -> bool:
    """Unlike a model's name, a key has a long unbroken part, or mixes letters and digits."""
    if re.search(r"[\da-f-]{32}|[^\W_]{24}", word) and re.search(r"\d[^\W\d]|[^\W\d]\d", word):
        return True
    changes = re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])", word)
    return len(changes) >= len(word) / 3


def without_placeholders(secrets: Sequence[str]) -> list[str]:
    """A short word or number is in many files by chance, and protects nothing."""
    short = {text for text in secrets if len(text) < MIN_KEY_LENGTH}
    placeholders = {text for text in short if text.isalpha() or re.fullmatch(r"[\d.]*", text)}
    return [text for text in secrets if text not in placeholders]
