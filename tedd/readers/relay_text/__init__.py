"""Relay text as a Graph, with no TVM: what TVM 0.6 to 0.19 print, and what people write by hand."""
