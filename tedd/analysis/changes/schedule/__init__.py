"""The changes between two Schedules."""
