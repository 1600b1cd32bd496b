"""The parts of the `tedd` command."""
