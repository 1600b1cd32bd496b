"""`tedd.profile`, its result, and the comparison of two."""

import json
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tedd.analysis.running.speedups import time_changes
from tedd.base.files import StrPath, suffix_of, write_whole
from tedd.base.progress import progress
from tedd.errors import InputError, InputTypeError, Keyword
from tedd.figure import Figure
from tedd.formats.profile_json import profile_text
from tedd.loading.objects import opened
from tedd.model.change import Change
from tedd.model.profile import ProfileData
from tedd.readers.kinds import is_live, is_script
from tedd.render.text import to_text
from tedd.snapshots.fields import fields_of
from tedd.snapshots.graph import Graph, public_graph
from tedd.tabular import Tabular
from tedd.views.diagram import Options
from tedd.views.profile.table import comparison_lines, profile_lines
from tedd.views.profile.view import ProfileView
from tedd.views.prose import Prose

SECONDS = 300.0
_SUFFIXES = (".json", ".txt", ".html", ".svg", ".png", ".pdf", ".dot")


@dataclass(frozen=True, repr=False)
class Profile(Tabular, ProfileData):
    """Where a model's time went. It prints as a table; `tedd.draw` and `tedd.diff` take it."""

    graph: Graph | None = None
    """The model as it was run, with its kernels; None if the build did not end."""

    def to_json(self) -> str:
        """The profile as JSON text, which `tedd.load` reads back with no TVM."""
        return profile_text(self)

    def text(self, *, whole: bool = False) -> str:
        """The table. With `whole`, the cheapest calls of a long one have their own rows too."""
        return str(to_text(profile_lines(self, whole=whole)))

    def save(self, path: StrPath) -> None:
        """Write it as .json, as the whole table in .txt, or drawn as `Figure.save` does."""
        suffix = suffix_of(path, _SUFFIXES)
        if suffix in (".json", ".txt"):
            write_whole(path, self.to_json() if suffix == ".json" else f"{self.text(whole=True)}\n")
        else:
            self._figure().save(path)

    def explore(self) -> None:
        """Show the page: in a notebook's output, or else in the browser."""
        self._figure().explore()

    def _figure(self) -> Figure:
        return Figure(ProfileView(self, self.drawn(), None, Options()))

    def _prose(self) -> Prose:
        return to_text(profile_lines(self))


def public_profile(data: ProfileData) -> Profile:
    return Profile(**{**fields_of(data), "graph": data.graph and public_graph(data.graph)})


class ProfileDiff(Tabular):
    """Two profiles, compared kernel by kernel."""

    def __init__(self, before: Any, after: Any) -> None:
        for each in (before, after):
            if not isinstance(each, ProfileData):
                raise InputTypeError("a profile is compared with another; profile both models")
            if each.error:
                raise InputError(f"one profile has no times. {each.error} Compare two that ran")
        self.before, self.after = public_profile(before), public_profile(after)
        self.changes: tuple[Change, ...] = time_changes(before, after)
        """Of the kinds "faster", "slower", "added", "removed" and "calls", the largest first."""

    def to_json(self) -> str:
        """The two totals and the changes, as JSON text."""
        keys = ("kind", "message", "before", "after")
        changes = [{key: asdict(each)[key] for key in keys} for each in self.changes]
        seconds = {"before": self.before.seconds, "after": self.after.seconds}
        return json.dumps({"seconds": seconds, "changes": changes}, indent=2) + "\n"

    def _prose(self) -> Prose:
        return to_text(comparison_lines(self.before, self.after, self.changes))


def profile(
    model: Any,
    *inputs: Any,
    target: Any = "llvm",
    function: str | None = None,
    params: Mapping[str, Any] | Sequence[Any] | None = None,
    sizes: Mapping[str, int | Sequence[int]] | None = None,
    pipeline: Any = "default",
    runs: int | None = None,
    timeout: float | None = None,
) -> Profile:
    """Build a Relax or Relay model, run it in a child process, and time each call of a kernel.

    It is built under the current `PassContext`. A crash or a hang is the result's `error`.

    :param inputs: arrays, in the order of the parameters, or one dict of them by name. Those that
        are left out get seeded random values.
    :param function: the function to run. By default `main`.
    :param params: the weights, by name, or as a list for the last parameters. Relay binds them.
    :param sizes: for random inputs, each symbolic size, or an input's whole shape, by name.
    :param pipeline: for Relax, a pass or the name of a pipeline, as in `tvm.compile`.
    :param runs: how many to time. By default at least 3, and up to 50 within two seconds.
    :param timeout: seconds allowed for the build and for each run, by default 300.

    >>> timed = tedd.profile(model, params=params, runs=1)
    >>> [call.kernel for call in timed.calls]
    ['conv2d', 'add']
    """
    model, function = opened(model, function)
    if not is_live(model):
        remedy = "to run TVMScript, pass the module itself, or give the command --exec"
        raise InputTypeError(
            "only TVM's own module can be run, and no snapshot or text holds its weights; "
            + (remedy if is_script(model) else "pass the IRModule, or the Path of an ONNX file")
        )
    if runs is not None and not (isinstance(runs, numbers.Integral) and runs > 0):
        raise InputError(Keyword("runs", runs), " is no count; give a whole number above 0")
    from tedd.recording.running.profiling import profile_model

    with progress("Profiling"):
        found = profile_model(
            model,
            inputs,
            target=target,
            function=function,
            params=params,
            sizes=sizes,
            pipeline=pipeline,
            runs=runs,
            seconds=time_limit(timeout) or SECONDS,
        )
    return public_profile(found)


def time_limit(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e8):
        raise InputError(Keyword("timeout", timeout), " is no time limit; give seconds above 0")
    return timeout
