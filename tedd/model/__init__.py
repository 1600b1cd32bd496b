"""Snapshots, findings, changes and steps, as plain immutable data."""
