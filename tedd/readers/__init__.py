"""From TVM objects and text to plain data. Only this package and `recording` import TVM."""
