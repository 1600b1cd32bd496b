"""What stretches of a graph compute, however an importer spelled them."""
