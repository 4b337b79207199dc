"""Python functions as tools: how a model is told of them, and the environment that answers its calls."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from claimsuite.tasks.arguments import arguments_of
from claimsuite.tasks.arithmetic import evaluate
from claimsuite.tasks.task import Step
from claimsuite.usercode.calls import call

Tool = Callable[..., Any]
_JSON_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


def calculator(expression: str) -> str:
    """Work out numbers, brackets, +, -, * and /."""
    if (found := evaluate(expression)) is None:
        raise ValueError("That is not an expression with a value.")
    value = found.value
    return str(value) if value.denominator == 1 else f"{float(value):.10g}"


def schema(tool: Tool) -> dict[str, Any]:
    """Describe a tool as chat templates expect. transformers' own reader needs a docstring in one style."""
    parameters = inspect.signature(tool).parameters
    kinds = {name: each.schema for name, each in arguments_of(tool).items()}
    required = [name for name, each in parameters.items() if each.default is each.empty]
    described = {"name": tool.__name__, "description": inspect.getdoc(tool) or ""}
    arguments = {"type": "object", "properties": kinds, "required": required}
    return {"type": "function", "function": described | {"parameters": arguments}}


def in_tags(tools: Sequence[Tool]) -> str:
    """Tell a model of the tools in plain text."""

    def line(tool: Tool) -> str:
        names = list(inspect.signature(tool).parameters)
        inside = names[0] if len(names) == 1 else json.dumps(dict.fromkeys(names, "..."))
        summary = (inspect.getdoc(tool) or "").partition("\n")[0]
        return f"<{tool.__name__}>{inside}</{tool.__name__}> {summary}".rstrip()

    return "\n".join(
        ["You may call these tools. Each answers in <result></result>.", *map(line, tools), "\n"]
    )


def closing_tags(tools: Sequence[Tool]) -> tuple[str, ...]:
    return tuple(f"</{tool.__name__}>" for tool in tools)


class Toolbox:
    """Answers calls in tags, or else as JSON in `<tool_call>`. A reply with no call ends the episode.

    A malformed call, or a tool's ValueError, is told to the model. Any other exception is an error.
    """

    def __init__(self, tools: Sequence[Tool], *, tagged: bool) -> None:
        self._tools, self._tagged = {tool.__name__: tool for tool in tools}, tagged
        self.calls = 0
        """How many the last reply made."""
        self.has_run = False
        """Whether any call was well formed, and so reached its tool."""

    def step(self, reply: str) -> Step:
        if self._tagged:
            closed = [name for name in self._tools if reply.endswith(f"</{name}>")]
            asked, read = [(name, reply) for name in closed], self._from_tags
        else:
            asked, read = (
                [("", text) for text in _JSON_CALL.findall(reply.rpartition("</think>")[2])],
                self._from_json,
            )
        self.calls, results = len(asked), []
        for name, text in asked:
            try:
                results.append(self._answer(*read(name, text)))
            except ValueError as error:
                results.append(f"Error: {error}")
        return Step("\n".join(results), done=not asked)

    def _from_tags(self, name: str, reply: str) -> tuple[Any, Any]:
        _, opened, inside = reply.removesuffix(f"</{name}>").rpartition(f"<{name}>")
        if not opened:
            raise ValueError(f"A call starts with <{name}>.")
        if len(expected := arguments_of(self._tools[name])) != 1:
            return name, _parsed(inside or "{}")
        return name, {
            key: inside.strip() if each.is_text else _parsed(inside) for key, each in expected.items()
        }

    def _from_json(self, name: str, reply: str) -> tuple[Any, Any]:
        if not isinstance(asked := _parsed(reply), dict):
            raise ValueError('A call is an object with a "name" and "arguments".')
        return asked.get("name"), asked.get("arguments", {})

    def _answer(self, name: Any, arguments: Any) -> str:
        if not isinstance(name, str) or name not in self._tools:
            raise ValueError(f"The tools are: {', '.join(self._tools)}.")
        signature = inspect.signature(self._tools[name])
        try:
            signature.bind(**arguments)
        except TypeError:
            raise ValueError(f"{name} takes: {', '.join(signature.parameters) or 'nothing'}.") from None
        for key, expected in arguments_of(self._tools[name]).items():
            if key in arguments:
                arguments[key] = expected.read(key, arguments[key])
        self.has_run = True
        return str(call(f"The tool {name}", self._tools[name], **arguments))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("That is not JSON.") from None
