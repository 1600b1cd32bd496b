"""A profile as a table, and on its graph."""
