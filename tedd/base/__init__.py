"""What any layer may use, and which knows nothing of programs."""
