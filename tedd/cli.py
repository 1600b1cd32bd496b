"""The entry point. Nothing heavy is imported until the arguments have been read."""

from tedd.command import terminal
from tedd.command.arguments import parse
from tedd.command.status import BAD_INPUT, CLOSED_PIPE, INTERRUPTED


def main(argv: list[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and return its exit code."""
    try:
        options = parse(argv)
        from tedd.command.dispatch import dispatch

        return dispatch(options)
    except KeyboardInterrupt:
        terminal.say("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except Exception as error:  # Python's own exit code, 1, would read as a finding of `check`.
        terminal.say(terminal.error_line(error))
        return BAD_INPUT
