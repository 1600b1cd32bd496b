"""Typed, immutable snapshots and their JSON. Nothing here needs TVM."""
