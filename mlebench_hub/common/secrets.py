"""Finding an agent's secrets, on the host or in its folder, and blanking them in any output."""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from pydantic import BaseModel, JsonValue

HIDDEN = "[secret]"
MAX_KEY_FILE_LENGTH = 1 << 20
MIN_SECRET_LENGTH = 4  # blanking a shorter value would garble a log, and so reveal the value
MIN_KEY_LENGTH = 8  # a placeholder such as EMPTY or test must not be blanked in an agent's code
WELL_KNOWN_KEY = r"\b(?:sk-|hf_|gh[opsu]_|github_pat_|AIza)(?=[a-z_-]{,200}[A-Z\d])[\w-]{16,}"

_REFERENCE = re.compile(r"\$\{\{\s*secrets\.(\w+)\s*\}\}")
ENV_REFERENCE = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}")
_ANY_REFERENCE = re.compile(f"{_REFERENCE.pattern}|{ENV_REFERENCE.pattern}")
# A variable that the agent's own shell or OmegaConf is to fill in.
_INTERPOLATION = re.compile(r"\$\{(oc\.env:)?[A-Z_][A-Z\d_]*\}")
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
# What people set for a server that checks no key. These words also occur in code and in replies.
_PLACEHOLDER = re.compile(
    r"anything|whatever|placeholder|not[ _-]?(needed|required|used)", re.IGNORECASE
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
# The fields of grades and findings that can quote an agent.
_WITHOUT_TEXT = {bool, int, float, type(None)}
_QUOTING_FIELD = re.compile(r"(.*_)?errors?|note|message|reason|text")

Record = TypeVar("Record")


def reference(name: str) -> str:
    return f"${{{{ secrets.{name} }}}}"


def host_variables(value: JsonValue) -> list[str]:
    """The names in each `${{ secrets.NAME }}`."""
    return list(dict.fromkeys(_REFERENCE.findall(str(value))))


def has_mistyped_reference(value: JsonValue) -> bool:
    return "${{" in _ANY_REFERENCE.sub("", str(value))


def resolved(value: JsonValue, variables: Mapping[str, str]) -> str:
    """Fill in each `${{ secrets.NAME }}` of these variables, and leave the others."""
    return _REFERENCE.sub(lambda match: variables.get(match[1], match[0]), str(value))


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
        text = _INTERPOLATION.sub(" ", _ANY_REFERENCE.sub(" ", str(value)))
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
        text = _ANY_REFERENCE.sub("$", stream.read(MAX_KEY_FILE_LENGTH))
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
    return [text for text in secrets if not (text in placeholders or _PLACEHOLDER.fullmatch(text))]


class Blanker:
    def __init__(self, secrets: Iterable[str]) -> None:
        # Line by line, as a terminal may change the line ends.
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        forms = {form for line in lines if len(line) >= MIN_SECRET_LENGTH for form in _forms(line)}
        self._forms = sorted(forms, key=len, reverse=True)
        self._bytes = [os.fsencode(form) for form in self._forms]
        self._longest = max(map(len, self._bytes), default=0)

    def is_in(self, blocks: Iterable[bytes]) -> bool:
        buffer = b""
        for block in blocks:
            buffer = buffer[-self._longest :] + block
            if any(form in buffer for form in self._bytes):
                return True
        return False

    def blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        pattern = re.compile(b"|".join(map(re.escape, self._bytes)) or b"(?!)")
        buffer = b""
        for block in blocks:
            buffer += block
            # What could be the start of a secret waits for the next block.
            cut = max(len(buffer) - self._longest, buffer.rfind(b"\n") + 1)
            if any(form in buffer for form in self._bytes):
                for match in pattern.finditer(buffer):
                    if match.start() < cut < match.end():
                        cut = match.end()
                yield pattern.sub(HIDDEN.encode(), buffer[:cut])
            else:
                yield buffer[:cut]
            buffer = buffer[cut:]
        yield pattern.sub(HIDDEN.encode(), buffer)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, HIDDEN)
        return text

    def message(self, text: str) -> str:
        """Like `text`, but also blanks undeclared keys and secrets that `...` cuts short."""
        *truncated, rest = self.text(text).split("...")
        return re.sub(WELL_KNOWN_KEY, HIDDEN, "...".join([*map(self._blank_end, truncated), rest]))

    def record(self, value: Record, field: str = "") -> Record:
        """A grade or an audit with its messages blanked. Ids, paths and figures stay."""
        result: Any = value
        if isinstance(value, BaseModel):
            fields = (item for item in vars(value).items() if type(item[1]) not in _WITHOUT_TEXT)
            changes = {name: new for name, old in fields if (new := self.record(old, name)) != old}
            result = value.model_copy(update=changes) if changes else value
        elif isinstance(value, list):
            result = [self.record(item, field) for item in value]
        elif isinstance(value, str) and _QUOTING_FIELD.fullmatch(field):
            result = self.message(value)
        return result  # type: ignore[no-any-return]

    def _blank_end(self, text: str) -> str:
        for form in self._forms:
            start = text.find(form[:MIN_KEY_LENGTH], -len(form))
            if start >= 0 and form.startswith(text[start:]):
                return text[:start] + HIDDEN
        return text


def _forms(secret: str) -> set[str]:
    """The secret as programs write it into JSON, CSV, HTML, a URL or a host name."""
    raw = os.fsencode(secret)
    forms = {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace('"', '""')}
    forms |= {html.escape(secret), quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return forms | ({secret.lower()} if len(secret) >= 2 * MIN_KEY_LENGTH else set())


def without_secrets(value: JsonValue, key: str = "") -> JsonValue:
    """Blank the secrets in a config. A `${{ secrets.NAME }}` stays, as it reveals nothing."""
    if isinstance(value, dict):
        return {name: without_secrets(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, key) for item in value]
    for secret in sorted(typed_secrets(value, key), key=len, reverse=True):
        value = str(value).replace(secret, HIDDEN)
    return value
