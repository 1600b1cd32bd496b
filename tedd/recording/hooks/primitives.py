"""Recording a call of a schedule primitive, of TE or of TensorIR."""

import functools
from collections.abc import Callable
from typing import Any

from tedd.model.trace import UNRECORDED
from tedd.readers.own_work import own_work
from tedd.recording import frames
from tedd.recording.hooks.log import Log, error_text, listeners
from tedd.recording.hooks.tracks import PrimitiveCall, Track
from tedd.snapshots.step import Step

Patch = tuple[Any, str, Any]
"""A class or module, the name of one of its attributes, and a value for that."""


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
        call = PrimitiveCall(name, args, kwargs)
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


def _begin(log: Log, track: Track, receiver: Any, call: PrimitiveCall, query: bool) -> _Ending:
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
