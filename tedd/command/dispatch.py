"""Running the command that was asked for, and delivering its answer."""

from argparse import Namespace

from tedd.command import terminal
from tedd.command.status import OK
from tedd.errors import InputError
from tedd.version import __version__


def dispatch(options: Namespace) -> int:
    if options.version:
        return _version()
    if options.command == "run":
        from tedd.command.run import run_script

        return run_script(options)
    if options.command == "profile":
        from tedd.command.profile import profile_command

        return profile_command(options)
    from tedd.command import folder
    from tedd.command.commands import COMMANDS
    from tedd.command.inputs import is_plain_folder, is_series
    from tedd.command.output import check_destination, deliver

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
