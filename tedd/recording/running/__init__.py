"""Building and running the user's program, always in a child process."""
