"""The command's exit codes. The last two are what a shell reports for SIGINT and SIGPIPE."""

OK = 0
FOUND_ERROR = 1
BAD_INPUT = 2
INTERRUPTED = 130
CLOSED_PIPE = 141
