"""Times steps.py's steps with the library's hooks passing calls on and recording them, in turns.

Run it under the library. Its arguments are the number of turns, and batches such as 64x224. Each
line has a batch, and the milliseconds of a step on both sides. Two processes differ by more than
depth watch costs, so this one sets the flag by which the library leaves its own calls unrecorded.
"""

import ctypes
import os
import subprocess
import sys

import torch
from steps import make_batch, train

LIBRARY = os.environ["LD_PRELOAD"]
RTLD_DI_TLS_DATA = 10
SYMBOLS = subprocess.check_output(["nm", LIBRARY], text=True).splitlines()
(FLAG_OFFSET,) = [int(line.split()[0], 16) for line in SYMBOLS if line.endswith(" inside_memspy")]


def set_flag_of_thread(value):
    block, handle = ctypes.c_void_p(), ctypes.c_void_p(ctypes.CDLL(LIBRARY)._handle)
    assert ctypes.CDLL(None).dlinfo(handle, RTLD_DI_TLS_DATA, ctypes.byref(block)) == 0
    ctypes.c_bool.from_address(block.value + FLAG_OFFSET).value = value


def step_ms(batch, is_recorded):
    """A tensor's hook runs in the thread of the backward pass."""
    set_flag_of_thread(not is_recorded)
    total = torch.ones(2, device="cuda", requires_grad=True).sum()
    total.register_hook(lambda _: set_flag_of_thread(not is_recorded))
    total.backward()
    return train(*batch, 1)


for name in sys.argv[2:]:
    batch = make_batch(*map(int, name.split("x")))
    train(*batch, 5)
    for turn in range(int(sys.argv[1])):
        order = [False, True] if turn % 2 else [True, False]
        times = {is_recorded: step_ms(batch, is_recorded) for is_recorded in order}
        print("turn", name, times[False], times[True])
    step_ms(batch, True)
