"""Live Relay as a Graph."""
