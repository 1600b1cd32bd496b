"""The code view: a program as lines of code, with facts in the margin."""
