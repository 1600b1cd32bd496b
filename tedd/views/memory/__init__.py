"""The memory view, and the table of figures that is its text form."""
