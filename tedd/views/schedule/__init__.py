"""The views of a Schedule."""
