"""The loop program: its grammar, its text and its index arithmetic. It imports no other part."""
