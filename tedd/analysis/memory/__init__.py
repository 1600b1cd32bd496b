"""What a schedule asks of memory: strides, sectors, bank conflicts, tiles, and notes on them."""
