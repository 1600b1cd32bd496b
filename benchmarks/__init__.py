"""tedd's speed and memory, beside TVM's own tools. Run with `make bench`."""
