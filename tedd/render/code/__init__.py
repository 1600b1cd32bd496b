"""A listing as text, SVG and DOT. None of them needs a layout engine."""
