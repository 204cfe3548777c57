"""Trains a ResNet-18 for each line of stdin, which gives the images in a batch and their width,
and prints the milliseconds of a step. With an argument it does so under torch.profiler, and also
prints how many kernels and copies that saw."""

import contextlib
import functools
import sys
import time

import torch
import torchvision

STEPS = 20
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)


def train(images, labels, steps):
    start = time.monotonic()
    for _ in range(steps):
        guesses = model(images.cuda(non_blocking=True))
        loss = torch.nn.functional.cross_entropy(guesses, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
    return (time.monotonic() - start) / steps * 1e3


@functools.cache
def make_batch(count, width):
    images, labels = torch.randn(count, 3, width, width), torch.randint(10, (count,))
    return images.pin_memory(), labels.pin_memory()


def main():
    for line in sys.stdin:
        batch = make_batch(*map(int, line.split()))
        train(*batch, 2)
        with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profile:
            milliseconds = train(*batch, STEPS)
        events = profile.profiler.kineto_results.events() if profile else []
        print(milliseconds, sum(each.device_type().name == "CUDA" for each in events), flush=True)


if __name__ == "__main__":
    main()
