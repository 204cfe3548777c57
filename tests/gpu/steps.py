"""Trains a ResNet-18, and prints the milliseconds of a step: for large images, where the GPU sets
the pace, and for small ones, where the launches do. With an argument it does so under
torch.profiler, and also prints how many kernels and copies that saw."""

import contextlib
import sys
import time

import torch
import torchvision

STEPS = 50
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
labels = torch.randint(10, (64,)).pin_memory()
batches = {
    name: torch.randn(64, 3, n, n).pin_memory() for name, n in [("large", 224), ("small", 32)]
}


def train(images, steps):
    start = time.monotonic()
    for _ in range(steps):
        guesses = model(images.cuda(non_blocking=True))
        loss = torch.nn.functional.cross_entropy(guesses, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
    return (time.monotonic() - start) / steps * 1e3


for batch in batches.values():
    train(batch, 5)
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profile:
    figures = [f"{name} {train(batch, STEPS)}" for name, batch in batches.items()]
events = profile.profiler.kineto_results.events() if profile else []
print(*figures, "events", sum(each.device_type().name == "CUDA" for each in events))
