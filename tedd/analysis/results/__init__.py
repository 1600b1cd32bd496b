"""Wrong results, found by following every access of a program, with no data and no device."""
