"""A schedule as a listing, with facts in the margin."""
