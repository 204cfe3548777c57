"""Trains a ResNet-18, and prints the milliseconds of a step. With an argument it does so under
torch.profiler, and also prints how many kernels and copies that saw."""

import contextlib
import sys
import time

import torch
import torchvision

STEPS = 50
model = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
images, labels = torch.randn(64, 3, 224, 224).pin_memory(), torch.randint(10, (64,)).pin_memory()


def train(steps):
    for _ in range(steps):
        guesses = model(images.cuda(non_blocking=True))
        loss = torch.nn.functional.cross_entropy(guesses, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()


train(5)
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profile:
    start = time.monotonic()
    train(STEPS)
    milliseconds = (time.monotonic() - start) / STEPS * 1e3
events = profile.events() if profile else []
print("step", milliseconds, "events", sum(each.device_type.name == "CUDA" for each in events))
