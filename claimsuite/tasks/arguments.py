"""The types of a tool's arguments: what a model is told of them, and how its values are checked."""

import inspect
import json
import typing
from collections.abc import Callable
from functools import cache
from typing import Any

from claimsuite.errors import DeclarationError


class Argument:
    """One with no annotation is shown as text, and takes any value."""

    def __init__(self, annotation: Any) -> None:
        from pydantic import TypeAdapter

        if isinstance(annotation, str):  # A worker has only those of the tool's globals that its body names.
            annotation = eval(annotation, {"typing": typing, **vars(typing)})
        self._type = TypeAdapter(Any if annotation is inspect.Parameter.empty else annotation)
        self.schema: dict[str, Any] = self._type.json_schema() or {"type": "string"}
        self.is_text = any(each.get("type") == "string" for each in self.schema.get("anyOf", [self.schema]))

    def read(self, name: str, value: Any) -> Any:
        """Raise a ValueError, in words for the model, if the value has another type."""
        from pydantic import ValidationError

        try:
            return self._type.validate_json(json.dumps(value), strict=True)
        except ValidationError as error:
            raise ValueError(f"{name}: {error.errors()[0]['msg']}.") from None


@cache
def _argument(annotation: Any, _spelling: str) -> Argument:
    """Equal annotations may list their choices in another order, which a prompt shows."""
    return Argument(annotation)


def arguments_of(tool: Callable[..., Any]) -> dict[str, Argument]:
    found = {}
    for name, parameter in inspect.signature(tool).parameters.items():
        try:
            found[name] = _argument(parameter.annotation, repr(parameter.annotation))
        except Exception as error:
            raise DeclarationError(
                f"The tool {tool.__name__} takes `{parameter}`, which a model cannot be asked for in JSON. "
                "Use built-in types, or those of typing."
            ) from error
    return found
