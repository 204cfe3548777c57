"""A short program for each framework and feature; the argument picks one. Each prints a result."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy


def pytorch():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    torch.manual_seed(0)
    data = torch.utils.data.TensorDataset(torch.randint(9, (512, 1024)).float())
    compiled, total = torch.compile(lambda x: (2 * x + 1).sum()), 0
    for (batch,) in torch.utils.data.DataLoader(data, 64, num_workers=2, pin_memory=True):
        with torch.cuda.nvtx.range("batch"):
            total += compiled(batch.cuda(non_blocking=True)).item()  # site: pytorch
    counter, graph = torch.zeros(1, device="cuda").add_(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter.add_(1)
    for _ in range(10):
        graph.replay()
    return total, counter.item()


def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    double = jax.jit(lambda x: 2 * x)
    return [numpy.asarray(double(numpy.full(1 << 16, i)))[0] for i in range(8)]  # site: jax


def cupy():
    import cupy

    return [(2 * cupy.asarray(numpy.full(1 << 16, i))).get()[0] for i in range(8)]  # site: cupy


def numba():
    numpy.row_stack = numpy.vstack  # gone from NumPy 2.5, and still named by numba-cuda
    from numba import cuda

    @cuda.jit
    def double(values):
        values[cuda.grid(1)] *= 2

    values = numpy.ones(1 << 16, numpy.float32)
    for _ in range(8):
        on_gpu = cuda.to_device(values)  # site: numba
        double[256, 256](on_gpu)
        values = on_gpu.copy_to_host()
    return values[0]


def limited():
    """Twice uploads 5 MiB on each of 32 threads between start and stop, and more outside."""
    import torch

    def upload(count):
        return [torch.ones(1 << 20, dtype=torch.uint8).cuda().numel() for _ in range(count)]

    for _ in range(2):
        upload(3)
        with torch.cuda.profiler.profile(), ThreadPoolExecutor(32) as threads:
            list(threads.map(upload, [5] * 32))
    return upload(3)


def rank():
    """Each rank uploads as many MiB as its number plus one."""
    import torch

    number = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
    return torch.ones((number + 1) << 20, dtype=torch.uint8).cuda().numel()


if __name__ == "__main__":
    print(globals()[sys.argv[1]]())
