"""Snapshots and traces as JSON and back, graphs as Relay text, and telling what a text is."""
