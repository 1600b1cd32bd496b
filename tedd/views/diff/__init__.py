"""The view of two snapshots side by side."""
