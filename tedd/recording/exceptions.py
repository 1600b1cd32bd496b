"""What a trace keeps of an exception."""

import sys
from collections.abc import Iterator

from tedd.model.trace import Failure, StepData
from tedd.readers.failure import message_of, whole_cause_of
from tedd.recording import frames


def is_failure(error: BaseException | None) -> bool:
    """A generator that is closed, and a script that exits with 0, have only come to their end."""
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None and not isinstance(error, GeneratorExit)


def failure_of(error: BaseException, failed: StepData | None = None) -> Failure:
    """`failed` is the step that it came from, which saw the diagnostics of its own context."""
    cause, kind, message = whole_cause_of(error), type(error).__name__, message_of(error)
    if failed and failed.error and failed.error.startswith(kind) and _is_diagnostic(error):
        cause, message = failed.error, failed.error_in_full
    elif diagnostics := _diagnostics(error):
        cause = whole_cause_of(ValueError(" ".join(diagnostics)))
        message = "\n".join([message, *diagnostics])
    line = cause if cause.startswith(kind) else f"{kind}: {cause}"
    return Failure(line, message, frames.raising_line(error))


def _is_diagnostic(error: BaseException) -> bool:
    return type(error).__name__ == "DiagnosticError" and "tvm" in sys.modules


def _diagnostics(error: BaseException) -> list[str]:
    """Relay prints its complaints, and raises only that it had some. The context keeps them."""
    if not _is_diagnostic(error):
        return []
    context = getattr(sys.modules["tvm"].transform.PassContext.current(), "diag_ctx", None)
    found = () if context is None else context.diagnostics
    return list(dict.fromkeys(str(each.message).strip() for each in found))


def chain_of(error: BaseException | None) -> Iterator[BaseException]:
    """An exception, then each that it was raised from, or raised while handling."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
