"""Small random schedules that lean on risky primitives. TVM builds most, and many run wrongly."""

import contextlib
import random

import tvm
from tvm import te

from tedd.readers.versions import s_tir


def _chain(n, m):
    a = te.placeholder((n, m), name="A")
    b = te.compute((n, m), lambda i, j: a[i, j] * 3, name="B")
    return [a, te.compute((n, m), lambda i, j: b[i, j] + 1, name="C")]


def _stencil(n, m):
    a = te.placeholder((n + 1, m + 2), name="A")
    b = te.compute(a.shape, lambda i, j: a[i, j] * 3, name="B")
    return [a, te.compute((n, m), lambda i, j: b[i, j] + b[i + 1, j + 2], name="C")]


def _transpose(n, m):
    a = te.placeholder((m, n), name="A")
    b = te.compute((m, n), lambda i, j: a[i, j] + 2, name="B")
    return [a, te.compute((n, m), lambda i, j: b[j, i] * 2, name="C")]


def _matmul(n, m):
    a, w = te.placeholder((n, 6), name="A"), te.placeholder((6, m), name="W")
    k = te.reduce_axis((0, 6), name="k")
    b = te.compute((n, m), lambda i, j: te.sum(a[i, k] * w[k, j], axis=k), name="B")
    return [a, w, te.compute((n, m), lambda i, j: b[i, j] + 1, name="C")]


def _row_sum(n, m):
    a, k = te.placeholder((n, m), name="A"), te.reduce_axis((0, m), name="k")
    b = te.compute((n, m), lambda i, j: a[i, j] * 2, name="B")
    return [a, te.compute((n,), lambda i: te.sum(b[i, k], axis=k), name="C")]


def _centred(n, m):
    a, k = te.placeholder((n, m), name="A"), te.reduce_axis((0, m), name="k")
    b = te.compute((n,), lambda i: te.sum(a[i, k], axis=k), name="B")
    return [a, te.compute((n, m), lambda i, j: a[i, j] - b[i], name="C")]


WORKLOADS = [_chain, _stencil, _transpose, _matmul, _row_sum, _centred]
_SHAPES = [(8, 16), (4, 12), (6, 10)]
_MOVES = "split split split fuse reorder at at at reverse_at cache_read cache_write rfactor scope"


class _Moves:
    """A primitive that TVM refuses leaves the schedule as it was."""

    def __init__(self, rng, workload, shape, gpu):
        self.rng, self.gpu, self.key = rng, gpu, (workload, shape)
        self.args = workload(*shape)
        self.used = []

    def play(self, move, *arguments):
        with contextlib.suppress(RuntimeError, ValueError):
            if getattr(self, move)(*arguments) is not False:
                self.used.append(move)

    def scope_name(self):
        return self.rng.choice(["shared", "shared", "local"] if self.gpu else ["global", "local"])

    def scramble(self):
        rng = self.rng
        if self.gpu:
            self.launch()
        for _ in range(rng.randint(2, 6)):
            self.play(rng.choice(_MOVES.split()))
        for _ in range(rng.randint(0, 3)):
            self.play(rng.choice(["vectorize", "vectorize", "bind" if self.gpu else "parallel"]))
        if self.gpu and rng.random() < 0.2:
            self.play("double_buffer")
        if not self.gpu and isinstance(self, Te) and rng.random() < 0.3:
            self.play("predicate")


class TensorIr(_Moves):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.sch = s_tir.Schedule(te.create_prim_func(self.args))
        self._named = getattr(self.sch, "get_sblock", None) or self.sch.get_block
        self.blocks = [self._named("B"), self._named("C")]

    def built(self, target):
        return getattr(tvm, "tirx", tvm).build(self.sch.mod, target=target)

    def _loops(self, block=None):
        return list(self.sch.get_loops(block or self.rng.choice(self.blocks)))

    def _loop(self, block=None):
        return self.rng.choice(self._loops(block) or self._loops(self.blocks[-1]))

    def launch(self):
        """One kernel, with every block in it."""
        (b, c), sch, rng = self.blocks, self.sch, self.rng
        host = b if self.key[0] is _matmul and rng.random() < 0.5 else c
        block, rest = sch.split(self._loops(host)[0], [rng.choice([1, 2]), None])
        _, thread = sch.split(rng.choice([rest, *self._loops(host)[2:3]]), [None, 4])
        at = rng.choice([block, block, thread])
        sch.compute_at(b, at) if host is c else sch.reverse_compute_at(c, at)
        sch.set_scope(b, 0, self.scope_name())
        sch.bind(block, "blockIdx.x")
        self.play("bind", thread)

    def split(self):
        unguarded = self.rng.random() < 0.1
        factors = [None, self.rng.choice([2, 3, 4])]
        self.sch.split(self._loop(), factors, disable_predication=unguarded)

    def fuse(self):
        loops = self._loops()
        first = self.rng.randrange(max(len(loops) - 1, 1))
        return len(loops) > 1 and self.sch.fuse(*loops[first : first + 2])

    def reorder(self):
        loops = self._loops()[self.gpu :]
        return len(loops) > 1 and self.sch.reorder(*self.rng.sample(loops, 2))

    def at(self):
        block = self.rng.choice(self.blocks)
        readers = self.sch.get_consumers(block)
        return len(readers) > 0 and self.sch.compute_at(block, self._loop(readers[0]))

    def reverse_at(self):
        block = self.rng.choice(self.blocks)
        makers = self.sch.get_producers(block)
        return len(makers) > 0 and self.sch.reverse_compute_at(block, self._loop(makers[0]))

    def cache_read(self):
        reader = self.rng.choice(self.blocks)
        self.blocks.insert(0, self.sch.cache_read(reader, 0, self.scope_name()))
        self.sch.compute_at(self.blocks[0], self._loop(reader))

    def cache_write(self):
        maker = self.rng.choice(self.blocks)
        self.blocks.insert(0, self.sch.cache_write(maker, 0, self.scope_name()))
        self.sch.reverse_compute_at(self.blocks[0], self._loop(maker))

    def rfactor(self):
        self.blocks.insert(0, self.sch.rfactor(self._loop(), 0))

    def scope(self):
        self.sch.set_scope(self.rng.choice(self.blocks), 0, self.scope_name())

    def vectorize(self):
        loops = self._loops()
        if loops and getattr(self.sch.get(loops[-1]).extent, "value", 0) > 4:
            loops = self.sch.split(loops[-1], [None, 4])
        return len(loops) > 0 and self.sch.vectorize(loops[-1])

    def parallel(self):
        self.sch.parallel(self._loop())

    def bind(self, loop=None):
        if loop is None:
            loop = self._loop()
            loop = self.sch.split(loop, [None, 4])[1]
        self.sch.bind(loop, self.rng.choice(["threadIdx.x"] * 6 + ["threadIdx.y", "vthread.x"]))

    def double_buffer(self):
        self.sch.annotate(self.rng.choice(self.blocks), "double_buffer_scope", 0)


class Te(_Moves):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        output = self.args[-1]
        self.sch = te.create_schedule(output.op)
        middle = next(each for each in output.op.input_tensors if each.name == "B")
        self.tensors = [middle, output]
        self._axes = {}

    def built(self, target):
        return tvm.build(self.sch, self.args, target)

    def _pick(self):
        stage = self.sch[self.rng.choice(self.tensors)]
        return stage, self._free(stage)

    def _free(self, stage):
        """TE takes any loop, and only lowering objects to one that is bound or attached to."""
        hosts = [each.attach_ivar for each in self.sch.stages if each.attach_ivar is not None]
        taken = [*stage.iter_var_attrs.keys(), *hosts]
        return [loop for loop in stage.leaf_iter_vars if not any(map(loop.same_as, taken))]

    def _thread(self, tag):
        return self._axes.setdefault(tag, te.thread_axis(tag))

    def _readers(self, tensor):
        def reads(reader):
            return any(each.name == tensor.name for each in self.sch[reader].op.input_tensors)

        return list(filter(reads, self.tensors))

    def launch(self):
        (b, c), rng = (self.sch[each] for each in self.tensors), self.rng
        block, rest = c.split(c.leaf_iter_vars[0], nparts=rng.choice([1, 2]))
        _, thread = c.split(rng.choice([rest, c.leaf_iter_vars[-1]]), 4)
        c.bind(block, self._thread("blockIdx.x"))
        c.bind(thread, self._thread("threadIdx.x"))
        b.compute_at(c, rng.choice([block, block, thread]))
        b.set_scope(self.scope_name())

    def split(self):
        stage, loops = self._pick()
        return len(loops) > 0 and stage.split(self.rng.choice(loops), self.rng.choice([2, 3, 4]))

    def fuse(self):
        stage, loops = self._pick()
        first = self.rng.randrange(max(len(loops) - 1, 1))
        return len(loops) > 1 and stage.fuse(*loops[first : first + 2])

    def reorder(self):
        stage, loops = self._pick()
        return len(loops) > 1 and stage.reorder(*self.rng.sample(loops, 2))

    def at(self, tensor=None):
        tensor = self.rng.choice(self.tensors) if tensor is None else tensor
        hosts = [self.sch[reader] for reader in self._readers(tensor)]
        return len(hosts) == 1 and self.sch[tensor].compute_at(
            hosts[0], self.rng.choice(list(hosts[0].leaf_iter_vars))
        )

    def reverse_at(self):
        return False

    def cache_read(self):
        reader = self.rng.choice(self.tensors)
        source = self.sch[reader].op.input_tensors[0]
        self.tensors.insert(0, self.sch.cache_read(source, self.scope_name(), [reader]))
        self.at(self.tensors[0])

    def cache_write(self):
        tensor = self.rng.choice(self.tensors)
        if self.sch[tensor].relations or self.sch[tensor].iter_var_attrs:
            return False
        self.tensors.insert(0, self.sch.cache_write(tensor, self.scope_name()))
        return self.at(self.tensors[0])

    def rfactor(self):
        tensor = self.rng.choice(self.tensors)
        axes = [loop for loop in self._free(self.sch[tensor]) if loop.iter_type == loop.CommReduce]
        if self.gpu or not axes:
            return False
        self.tensors.insert(0, self.sch.rfactor(tensor, self.rng.choice(axes)))
        return None

    def scope(self):
        self.sch[self.rng.choice(self.tensors[:-1])].set_scope(self.scope_name())

    def vectorize(self):
        stage, loops = self._pick()
        return len(loops) > 0 and stage.vectorize(stage.split(loops[-1], 4)[1])

    def parallel(self):
        stage, loops = self._pick()
        return len(loops) > 0 and stage.parallel(self.rng.choice(loops))

    def bind(self):
        stage, loops = self._pick()
        tag = self.rng.choice(["threadIdx.x"] * 6 + ["threadIdx.y", "vthread"])
        thread = te.thread_axis(tag) if tag == "vthread" else self._thread(tag)
        return len(loops) > 0 and stage.bind(stage.split(self.rng.choice(loops), 4)[1], thread)

    def predicate(self):
        """With no threads, little else makes TE go wrong."""
        stage, loops = self._pick()
        return len(loops) > 0 and stage.set_store_predicate(self.rng.choice(loops).var < 3)

    def double_buffer(self):
        self.sch[self.rng.choice(self.tensors[:-1])].double_buffer()


def schedule(seed, dialect, gpu):
    rng = random.Random(f"{seed} {dialect} {gpu}")
    made = {"te": Te, "tensorir": TensorIr}[dialect]
    found = made(rng, rng.choice(WORKLOADS), rng.choice(_SHAPES), gpu)
    found.scramble()
    return found
