"""From a snapshot to a Diagram or an outline: what to show, with no output syntax."""
