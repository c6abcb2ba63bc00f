"""The base of every record that users keep, with its format version."""

from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from mlebench_hub.common.wording import first_error
from mlebench_hub.errors import DataError


class Versioned(BaseModel, frozen=True):
    """A record that users keep. Later releases read it; earlier ones refuse it clearly."""

    newest_version: ClassVar[int] = 1
    format_version: int = 1

    @classmethod
    def parse(cls, content: bytes, origin: object, hint: str) -> Self:
        try:
            version = Versioned.model_validate_json(content).format_version
            if version > cls.newest_version:
                raise DataError(
                    f"{origin} has format version {version}, which this release cannot read.",
                    hint="Upgrade mlebench-hub.",
                )
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise DataError(f"{origin} is damaged ({first_error(error)}).", hint=hint) from None

    def as_bytes(self) -> bytes:
        return f"{self.model_dump_json(indent=1)}\n".encode()
