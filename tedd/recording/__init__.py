"""The steps of a trace: recorded as they happen, or replayed after the fact."""
