"""The changes between two Graphs: `matching` pairs their nodes, and the rest tells what differs."""
