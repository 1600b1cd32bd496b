"""TVMScript text. It is parsed, with no TVM; only `running.py` runs it, and only if told to."""
