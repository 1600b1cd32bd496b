"""Following one schedule from one call of a primitive to the next."""

import abc
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tedd.model.trace import State

_LONGEST_VALUE = 120
_ADDRESS = re.compile(r"(,| at)? ?0x[0-9a-f]{6,}")


@dataclass
class PrimitiveCall:
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any = None


class Track(abc.ABC):
    """One schedule, followed from call to call."""

    state: State
    number = ""
    """The start of its subject, such as "schedule 2"."""
    subject = ""

    @abc.abstractmethod
    def title(self) -> str:
        """What tells this schedule from others, such as the name of its output."""

    def has_moved_on(self) -> bool:
        """Whether it is at work on a kernel that its last title did not cover."""
        return False

    @abc.abstractmethod
    def name_of(self, value: Any) -> str | None:
        """An argument as the schedule knows it; None if it is no object of TVM's."""

    @abc.abstractmethod
    def refresh(self) -> str:
        """Bring `state` up to date with changes that no hook saw; return what is known of them."""

    @abc.abstractmethod
    def expect(self, call: PrimitiveCall) -> Callable[[], None]:
        """Prepare for a call. Once it has ended, what this returns brings `state` up to date."""

    def arguments(self, receiver: Any, call: PrimitiveCall) -> str:
        """The call's arguments as the user wrote them, with loops and blocks by name."""
        named = [f"{key}={self._text(value)}" for key, value in call.kwargs.items()]
        return ", ".join([*map(self._text, call.args), *named])

    def _text(self, value: Any) -> str:
        if isinstance(value, list | tuple) or type(value).__name__ == "Array":
            return f"[{', '.join(map(self._text, value))}]"
        if isinstance(value, str):
            return f'"{value}"'
        text = self.name_of(value) or getattr(value, "__name__", None) or repr(value)
        text = " ".join(_ADDRESS.sub("", str(text)).split())
        return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
