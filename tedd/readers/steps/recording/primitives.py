"""Recording a call of a schedule primitive, of TE or of TensorIR."""

import abc
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tedd.model.trace import UNRECORDED, State, Step
from tedd.readers.own_work import own_work
from tedd.readers.steps import frames
from tedd.readers.steps.recording.log import Log, error_text, listeners

Patch = tuple[Any, str, Any]
"""A class or module, the name of one of its attributes, and a value for that."""

_LONGEST_VALUE = 120
_ADDRESS = re.compile(r"(,| at)? ?0x[0-9a-f]{6,}")


@dataclass
class Call:
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any = None


class Track(abc.ABC):
    """One schedule, followed from call to call."""

    state: State
    subject = ""

    @abc.abstractmethod
    def title(self) -> str:
        """What tells this schedule from others, such as the name of its output."""

    @abc.abstractmethod
    def name_of(self, value: Any) -> str | None:
        """An argument as the schedule knows it; None if it is no object of TVM's."""

    @abc.abstractmethod
    def refresh(self) -> str:
        """Bring `state` up to date with changes that no hook saw; return what is known of them."""

    @abc.abstractmethod
    def expect(self, call: Call) -> Callable[[], None]:
        """Prepare for a call. Once it has ended, what this returns brings `state` up to date."""

    def arguments(self, receiver: Any, call: Call) -> str:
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


def recorded(
    original: Callable[..., Any],
    name: str,
    track_of: Callable[[Log, Any], Track],
    *,
    query: bool = False,
) -> Callable[..., Any]:
    """A primitive that reports its calls. A `query` changes nothing, so only its failures count."""

    @functools.wraps(original, updated=())
    def wrapper(receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = Call(name, args, kwargs)
        endings = {}
        for log in listeners():
            with log.guarded():
                endings[log] = _begin(log, track_of(log, receiver), receiver, call, query)
        try:
            with own_work():  # A primitive may call others, or run passes.
                call.result = original(receiver, *args, **kwargs)
        except BaseException as error:
            _end(endings, error)
            raise
        _end(endings, None)
        return call.result

    return wrapper


_Ending = Callable[[BaseException | None], None]


def _begin(log: Log, track: Track, receiver: Any, call: Call, query: bool) -> _Ending:
    _refresh(log, track)
    before, started = track.state, log.now
    arguments, source = track.arguments(receiver, call), frames.calling_line()
    advance = track.expect(call)

    def end(error: BaseException | None) -> None:
        advance()
        if error is None and query:
            return
        step = Step(
            call.name,
            "primitive",
            _subject(log, track),
            before,
            track.state,
            arguments,
            source,
            duration=log.now - started,
            error=None if error is None else error_text(error),
        )
        log.append(step)

    return end


def _end(endings: dict[Log, _Ending], error: BaseException | None) -> None:
    for log, end in endings.items():
        with log.guarded():
            end(error)


def catch_up(log: Log) -> None:
    """Add what C++ did to schedules after their last primitive, unless an error must stay last."""
    if not log.steps or log.steps[-1].error is None:
        for track in log.tracks.values():
            _refresh(log, track)


def _refresh(log: Log, track: Track) -> None:
    before = track.state
    known = track.refresh()
    if track.state is not before:
        log.append(Step(UNRECORDED, "primitive", _subject(log, track), before, track.state, known))


def _subject(log: Log, track: Track) -> str:
    track.subject = track.subject or f"{log.new_subject('schedule')} ({track.title()})"
    return track.subject
