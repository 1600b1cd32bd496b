"""What follows from a Graph: weights, layouts, layers and repeats."""
