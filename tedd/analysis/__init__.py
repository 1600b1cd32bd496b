"""Pure functions of snapshots: sizes, checks, layers, repeats and changes."""
