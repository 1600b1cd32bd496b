"""What goes into a run, and what to make of what comes out. NumPy is imported here."""
