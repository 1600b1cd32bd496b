"""What the command takes, and its help."""

import argparse
from typing import Any, NoReturn

from tedd.command import terminal
from tedd.command.status import BAD_INPUT

FIGURE_FORMATS = ("html", "svg", "png", "pdf", "dot", "txt", "json")
REPORT_FORMATS = ("txt", "json")
PROFILE_FORMATS = ("txt", "json", "html", "svg", "png", "pdf", "dot")
TRACE_FORMATS = ("html", "txt", "json")

_INPUTS = """\
inputs:
  TVMScript, Relay text, a log or a numbered folder of dumps     (no TVM needed)
  snapshot or trace JSON, the original TEDD's JSON               (no TVM needed)
  model.onnx, tvm.ir.save_json's files, a meta_schedule folder   (need TVM)
  a folder of such files, or - for standard input
"""
_EXAMPLES = """\
examples:
  tedd draw model.txt                       the graph, as text
  tedd draw schedule.json -o tree.svg       a picture
  tedd draw dumps/ -o site/                 every file and before/after pair, with an index
  tedd diff before.txt after.txt            what a pass changed
  tedd check kernel.py --target cuda
  tedd run --bisect build.py                the first step that changes the result
  tedd profile model.onnx --sizes batch=1   where the time goes
  tedd run build.py -o trace.html           every primitive and pass of a script

exit code: 0; 1 when check finds an error, a profiled model fails, or --bisect finds a step;
  2 for bad input; for run, the script's own
"""
_PROFILE = """\
MODEL is model.onnx, a file of tvm.ir.save_json, Relay text, or with --exec TVMScript.
`tedd draw`, `inspect` and `diff` take the saved .json, and need no TVM.
"""
_RUN = """\
Whatever follows SCRIPT goes to the script, except `--bisect` and the last
`-o PATH`. If the script has a -o of its own, put tedd's first, or the script's
arguments after --:
  tedd run -o trace.html build.py -o model.so
  tedd run build.py -o trace.html -- -o model.so
"""
_FOLLOW = "of a trace, only the life of this op or kernel"


class _ArgumentParser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        terminal.say(f"{message}; see `{self.prog} --help`")
        self.exit(BAD_INPUT)

    def print_help(self, file: object = None) -> None:
        terminal.show(self.format_help())


def parse(argv: list[str] | None) -> argparse.Namespace:
    """The options. Ends the process after `--help`, and on arguments that make no sense."""
    parser = _parser()
    options, others = parser.parse_known_args(argv)
    if options.command == "diff":
        # argparse gives up on an optional second input if an option stands between the two.
        if options.after is None and others and (others[0] == "-" or others[0][:1] != "-"):
            options.after = others.pop(0)
        options.inputs += [] if options.after is None else [options.after]
    if others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    if options.command is None and not options.version:
        parser.error("name a command: draw, diff, check, accesses, inspect, profile or run")
    if options.command == "run":
        _part_script_arguments(options, parser)
    return options


def _parser() -> _ArgumentParser:
    parser = _ArgumentParser(
        prog="tedd",
        description="See what Apache TVM did to your program.",
        epilog=f"{_INPUTS}\n{_EXAMPLES}",
    )
    parser.add_argument(
        "--version", action="store_true", help="name tedd's version, the TVM and the layout engine"
    )
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, summary: str, epilog: str = _INPUTS) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    _add_draw(command("draw", "show a schedule, a model graph or a trace"))
    _add_diff(command("diff", "show what changed between two schedules or two graphs"))
    _add_check(command("check", "find why a schedule will not build, or will not do as asked"))
    _add_accesses(command("accesses", "list each load's and store's stride, sectors or conflicts"))
    _add_inspect(command("inspect", "list inputs, outputs, counts and sizes"))
    _add_profile(command("profile", "run a model, and time each call of a kernel", _PROFILE))
    _add_run(command("run", "run a Python script, and record its primitives and passes", _RUN))
    return parser


def _add_draw(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs=1, metavar="INPUT", help="a file, a folder or -")
    _add_reading(parser)
    add = _add_picture(parser, "a model's repeated blocks").add_argument
    add("--focus", metavar="NAME", help="show only the neighbourhood of this stage or node")
    add("--unchanged", action="store_true", help="list a trace's passes that changed nothing too")
    _add_output(parser, FIGURE_FORMATS, "the snapshot")


def _add_diff(parser: argparse.ArgumentParser) -> None:
    alone = "a file, a folder or -; alone, a folder of before/after pairs, or a trace"
    parser.add_argument("inputs", nargs=1, metavar="BEFORE", help=alone)
    parser.add_argument("after", nargs="?", metavar="AFTER", help="what to compare it with")
    _add_reading(parser)
    _add_picture(parser, "unchanged stretches")
    _add_output(parser, FIGURE_FORMATS, "the changes")


def _add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs=1, metavar="INPUT", help="a file, a folder or -")
    _add_target(group := _add_reading(parser))
    about = "build the whole, and run nvcc if it is on PATH; for ONNX, and with --exec"
    group.add_argument("--build", action="store_true", help=about)
    _add_output(parser, REPORT_FORMATS, "the findings")


def _add_accesses(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs=1, metavar="INPUT", help="a file, a folder or -")
    _add_target(_add_reading(parser))
    _add_output(parser, REPORT_FORMATS, "the figures")


def _add_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs=1, metavar="INPUT", help="a file, a folder or -")
    _add_reading(parser)
    _add_output(parser, TRACE_FORMATS, "the summary")


def _add_profile(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs=1, metavar="MODEL", help="a file")
    add = parser.add_argument_group("building").add_argument
    add("--function", metavar="NAME", help="the function of a module (default: main)")
    add("--exec", action="store_true", help="run TVMScript as Python code, which building it takes")
    add("--target", default="llvm", help="what to build for and run on (default: llvm)")
    add("--pipeline", default="default", metavar="NAME", help="for Relax; zero fuses")
    add("--opt-level", type=int, choices=range(5), default=3, metavar="N", help="(default: 3)")
    add = (group := parser.add_argument_group("running")).add_argument
    add("--inputs", dest="arrays", metavar="FILE.npz", help="arrays by name; the rest are random")
    _add_sizes(group)
    add("--runs", type=int, metavar="N", help="runs to time (default: 3 to 50, as time allows)")
    add("--timeout", type=float, metavar="SECONDS", help="for the build or a run (default: 300)")
    _add_output(parser, PROFILE_FORMATS, "the profile")


def _add_sizes(group: argparse._ArgumentGroup) -> None:
    about = "symbolic sizes, or an input's shape, such as batch=1,length=8 or x=1x3x8x8"
    group.add_argument("--sizes", type=_sizes, metavar="NAME=N,...", help=about)


def _sizes(text: str) -> dict[str, int | tuple[int, ...]]:
    found: dict[str, int | tuple[int, ...]] = {}
    for name, _, size in (each.strip().rpartition("=") for each in text.split(",")):
        if not name or not all(part.isdecimal() for part in size.split("x")):
            raise argparse.ArgumentTypeError(f"{text!r} is not like batch=1,x=1x3x8x8")
        found[name] = tuple(map(int, size.split("x"))) if "x" in size else int(size)
    return found


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tedd run [-h] [--follow NAME] [--bisect] SCRIPT [ARGS ...] [-o PATH]"
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS ...]", help="as given to python"
    )
    parser.add_argument(
        "-o",
        dest="output",
        metavar="PATH",
        help=f"save the trace as {suffixes(TRACE_FORMATS)}, even if the script fails; "
        "without it, the steps are printed",
    )
    parser.add_argument("--follow", metavar="NAME", help=_FOLLOW)
    add = (group := parser.add_argument_group("bisecting")).add_argument
    about = "then run its versions on random inputs, for the first step that changes the result"
    add("--bisect", action="store_true", help=about)
    _add_sizes(group)
    add("--rtol", type=float, metavar="X", help="relative tolerance (default: by the dtype)")
    add("--atol", type=float, metavar="X", help="absolute tolerance (default: by the values)")
    add("--timeout", type=float, metavar="SECONDS", help="time allowed for a build or a run")


def _add_reading(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    add = (group := parser.add_argument_group("reading")).add_argument
    add("--function", metavar="NAME", help="the function of a module (default: main)")
    add("--step", type=int, metavar="N", help="a step of a trace, by its number (-1 is the last)")
    add("--follow", metavar="NAME", help=_FOLLOW)
    add(
        "--candidate",
        action="append",
        type=int,
        metavar="N",
        help="a record of a meta_schedule folder, as `tedd inspect` numbers it; twice for diff",
    )
    add(
        "--params",
        action="extend",
        type=lambda names: names.split(","),
        metavar="NAMES",
        help="the model's inputs that are weights, such as 'w,*_bias'",
    )
    add("--exec", action="store_true", help="run TVMScript as Python code, and do not parse it")
    return group


def _add_target(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--target", help="the device whose limits apply, such as cuda or llvm")


def _add_picture(parser: argparse.ArgumentParser, folded: str) -> argparse._ArgumentGroup:
    add = (group := parser.add_argument_group("picture")).add_argument
    add(
        "--view",
        help="tree (default), itervars, dataflow, code, memory; for a model, graph, layers, code",
    )
    _add_target(group)
    add(
        "--fold",
        action=argparse.BooleanOptionalAction,
        help=f"fold {folded} (default: in a large picture)",
    )
    add("--no-shapes", dest="shapes", action="store_false", help="leave shapes off a model's edges")
    add("--bookkeeping", action="store_true", help="show allocations, kills and shape checks")
    add("--timeout", type=float, metavar="SECONDS", help="time allowed for layout (default: 60)")
    return group


def _add_output(parser: argparse.ArgumentParser, formats: tuple[str, ...], data: str) -> None:
    group = parser.add_argument_group("output (by default, text on the terminal)")
    add = group.add_mutually_exclusive_group().add_argument
    add("-o", "--output", metavar="PATH", help=f"save as {suffixes(formats)}")
    add("--json", action="store_true", help=f"print {data} as JSON")
    parser.set_defaults(formats=formats, format=None)
    if formats == FIGURE_FORMATS:
        about = "for a folder, the format of the files in the folder that -o names (default: html)"
        group.add_argument("--format", choices=formats, metavar="FORMAT", help=about)


def _part_script_arguments(options: argparse.Namespace, parser: _ArgumentParser) -> None:
    """Tell the script's arguments from a `-o PATH` of ours that stands among them."""
    words = options.words[options.words[:1] == ["--"] :]
    if not words:
        parser.error("run needs a script, as in `tedd run build.py -o trace.html`")
    options.script, *words = words
    end = words.index("--") if "--" in words else len(words)
    if not options.bisect and "--bisect" in words[:end]:
        options.bisect = True
        words.remove("--bisect")
    chosen = (options.sizes, options.rtol, options.atol, options.timeout)
    if not options.bisect and any(each is not None for each in chosen):
        parser.error("--sizes, --rtol, --atol and --timeout are for --bisect")
    if options.output is None:
        end = words.index("--") if "--" in words else len(words)
        places = [n for n in range(end) if words[n] == "-o"]
        if places and places[-1] + 1 == end:
            parser.error("-o needs a path")
        del words[end : end + 1]
        if places:
            options.output = words.pop(places[-1] + 1)
            del words[places[-1]]
    options.arguments = words


def suffixes(formats: tuple[str, ...]) -> str:
    """Such as ".txt or .json"."""
    return f".{', .'.join(formats[:-1])} or .{formats[-1]}"
