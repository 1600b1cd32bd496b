"""Watching TVM's primitives and passes as they run."""
