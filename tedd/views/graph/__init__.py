"""The views of a Graph: `scene` decides what is shown, and the other modules show it."""
