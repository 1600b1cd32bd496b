"""The `tedd` command."""
