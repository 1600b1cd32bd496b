"""TensorIR functions and schedules, on TVM 0.19 and 0.25 onwards."""
