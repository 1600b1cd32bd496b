"""Lifting TVM's TIR into the loop IR. The differences between releases end here."""
