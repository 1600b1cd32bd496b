"""Running the command that was asked for, and delivering its answer."""

from argparse import Namespace

from tedd.cli import terminal
from tedd.cli.status import OK
from tedd.errors import InputError
from tedd.version import __version__


def dispatch(options: Namespace) -> int:
    if options.version:
        return _version()
    if options.command == "run":
        from tedd.cli.run import run_script

        return run_script(options)
    from tedd.cli import folder
    from tedd.cli.commands import COMMANDS
    from tedd.cli.inputs import is_plain_folder, is_series
    from tedd.cli.output import check_destination, deliver

    if any(map(is_plain_folder, options.inputs)) and not is_series(options):
        return folder.run_on_folder(options)
    if options.format is not None:
        raise InputError("--format is for a folder; for one input, the suffix of -o is the format")
    if options.output is not None:
        check_destination(options.output, options.formats, options.inputs)
    return deliver(COMMANDS[options.command](options.inputs, options), options)


def _version() -> int:
    from tedd.readers.installed import describe_tvm
    from tedd.render.engine import describe

    terminal.show(f"tedd {__version__}")
    terminal.show(f"TVM: {describe_tvm()}")
    terminal.show(f"layout: {describe()}")
    return OK
