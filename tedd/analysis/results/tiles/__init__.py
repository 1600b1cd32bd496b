"""Runs the blocks of a lowered tile kernel, statement by statement and all threads at once.

The sampler beside it cannot: these kernels keep indices in registers, give their warps roles, and
order them by named barriers and waits, so what is ordered shows only as they run.
"""
