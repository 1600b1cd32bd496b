"""What only TVM's own passes can tell about a function."""
