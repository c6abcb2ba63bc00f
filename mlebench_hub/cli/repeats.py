"""Refusing two values for an option that takes one. The parser would keep the last silently."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from mlebench_hub.errors import UsageError


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """First parse with a copy of the command in which every option can be repeated."""
        collecting = copy(self)
        collecting.params = list(map(copy, self.params))
        options = [one for one in collecting.params if isinstance(one, TyperOption)]
        single = [option for option in options if not option.multiple]
        for option in single:
            option.multiple = True
        values = collecting.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            given = values.get(option.name or "")
            if isinstance(given, list) and len(set(given)) > 1:
                first, *others = [*option.opts, *option.secondary_opts]
                name = f"{first} (or {', '.join(others)})" if others else first
                # The values are not quoted, as one may hold a key.
                raise UsageError(f"{name} takes one value, and got several.", hint="Give it once.")
        return super().parse_args(ctx, args)
