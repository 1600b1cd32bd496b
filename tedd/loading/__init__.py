"""From whatever a caller hands over, an object, a path or a text, to a snapshot or a trace."""
