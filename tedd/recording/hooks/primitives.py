"""Recording a call of a schedule primitive, of TE or of TensorIR."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import tvm

from tedd.model.device import Device
from tedd.model.trace import UNRECORDED
from tedd.readers.own_work import own_work
from tedd.readers.target import read_device
from tedd.recording import frames
from tedd.recording.hooks.log import Log, listeners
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
    log.touched[track] = None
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
            built_for=_target_of_pass(log),
        )
        log.append(step, error)

    return end


def _end(endings: dict[Log, _Ending], error: BaseException | None) -> None:
    for log, end in endings.items():
        with log.guarded():
            end(error)


def _target_of_pass(log: Log) -> Device | None:
    """A pass may schedule for another target than the model's, as to fold a constant."""
    return read_device(tvm.target.Target.current(allow_none=True)) if log.depth else None


def catch_up(log: Log, tracks: Iterable[Track]) -> None:
    """Add what C++ did to schedules after their last primitive."""
    for track in tracks:
        _refresh(log, track)
    log.touched.clear()


def _refresh(log: Log, track: Track) -> None:
    before = track.state
    known = track.refresh()
    if track.state is not before:
        log.append(Step(UNRECORDED, "primitive", _subject(log, track), before, track.state, known))


def _subject(log: Log, track: Track) -> str:
    if not track.subject:
        track.number = log.new_subject("schedule")
        track.subject = f"{track.number} ({track.title()})"
    elif track.has_moved_on():
        old, track.subject = track.subject, f"{track.number} ({track.title()})"
        log.rename(old, track.subject)
    return track.subject
