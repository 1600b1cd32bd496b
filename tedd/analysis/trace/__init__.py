"""How the steps of a trace bear on each other, and which of them a finding belongs to."""
