"""From a Diagram to DOT, text, images and HTML."""
