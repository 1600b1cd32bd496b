"""A hybrid op, for TVM 0.19. TVM reads its source, and supplies the names that it uses."""

from tvm.te import hybrid


@hybrid.script
def with_scratch(a):
    b = output_tensor((4,), "float32")  # noqa: F821
    for i in range(4):
        t = allocate((1,), "float32", "local")  # noqa: F821
        t[0] = a[i]
        b[i] = t[0]
    return b
