"""The Schedule, Graph and Step that users get: the plain data, with methods that work on it."""
