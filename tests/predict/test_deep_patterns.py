"""What probes and page faults make of a program's pattern, on made-up traces and machines."""

from support.harness import MB, MS, US
from support.machines import curve, machine
from support.probes import add_touches
from support.programs import MadeUpCase
from support.traces import (
    CAPTURED,
    CPU_FAULT,
    DEVICE,
    GPU_FAULT,
    HOST,
    MANAGED,
    PINNED,
    TO_CPU,
    UNKNOWN,
    region,
)

STREAM, SIZE, STEPS = 0x100, 4 * MB, 20
PROFILE = machine(pinned={"allocate": curve(0, 1e9)})


class Patterns(MadeUpCase):
    def modes(self, profile=PROFILE):
        return self.simulate(self.program, profile)["modes"]

    def wait_and_probe(self, address, size, touched, written):
        opened_ns = self.main.now
        self.main.sync_stream(STREAM)
        add_touches(self.main, opened_ns, address, size, touched, written)

    def test_each_host_buffer_that_shares_a_workspace_is_allocated_in_mapped_memory_too(self):
        """Mapping 4 MB takes 4 ms."""
        main = self.main
        workspace = main.alloc(DEVICE, SIZE)
        for _ in range(STEPS):
            host = main.alloc(PINNED, SIZE)
            main.upload(workspace, host, SIZE)
            main.launch(US, workspace)
            main.free(host)
        self.assert_near(self.modes()["mapped"]["spent"]["allocation_ns"], STEPS * 4 * MS, 0.02)

    def test_filling_the_next_life_of_a_pageable_buffer_refills_nothing(self):
        main = self.main
        device, host = main.alloc(DEVICE, SIZE), main.alloc(HOST, SIZE)
        self.program.add_facts({"memspy.host_frees": "1"})
        for _ in range(STEPS):
            main.upload(device, host, SIZE)
            main.launch(US, device, stream=STREAM)
            self.wait_and_probe(host, SIZE, 1, 1)
            main.free_host(host, SIZE)
            main.now += MS
        self.assertIn("predicted_ns", self.modes()["mapped"])

    def test_a_larger_upload_than_the_probed_one_is_filled_whole_too(self):
        """The CPU writes 10 GB/s."""
        main = self.main
        device, host = main.alloc(DEVICE, SIZE), main.alloc(PINNED, SIZE)
        self.wait_and_probe(host, SIZE, 0.1, 0.1)
        for size in [SIZE // 10] + [SIZE] * STEPS:
            main.now += MS
            main.upload(device, host, size, STREAM)
            main.launch(US, device, stream=STREAM)
            main.sync_stream(STREAM)
        self.assert_near(self.modes()["pinned"]["spent"]["cpu_access_ns"], STEPS * 0.4 * MS, 0.05)

    def test_the_cpus_waits_for_managed_pages_end_with_managed_memory(self):
        """Each step waits 5 ms for the pages, computes for 2 ms, and copies for 0.16."""
        main = self.main
        managed = main.alloc(MANAGED, SIZE)
        for _ in range(STEPS):
            main.launch(US, managed, stream=STREAM)
            self.wait_and_probe(managed, SIZE, 1, 1)
            main.page(CPU_FAULT, managed, 1, main.now)
            main.page(TO_CPU, managed, SIZE, main.now, 5 * MS)
            main.now += 7 * MS
        main.free(managed)
        self.assert_near(self.modes()["pinned"]["predicted_ns"], STEPS * 2.16 * MS, 0.1)

    def test_half_of_what_a_managed_recording_leaves_unexplained_may_be_faults(self):
        """Each wait returns 80 us late, which no cost explains."""
        main = self.main
        managed = main.alloc(MANAGED, SIZE)
        self.program.add_facts({"gpu.0.name": "Made-up GPU"})
        self.wait_and_probe(managed, SIZE, 1, 1)
        for _ in range(1000):
            main.launch(US, managed, stream=STREAM)
            main.call("stream_sync", stream=STREAM, ns=80 * US)
        main.free(managed)
        result = self.simulate(self.program, PROFILE)
        rest, pinned = result["misses"]["other_ns"], result["modes"]["pinned"]
        self.assertGreater(rest, 50 * MS)
        self.assert_near(pinned["predicted_ns"] - pinned["unanchored_ns"], rest / 2, 0.05)
        self.assertLess(pinned["low_ns"], pinned["unanchored_ns"] + 0.1 * rest)
        self.assertGreater(pinned["high_ns"], pinned["unanchored_ns"] + 0.9 * rest)

    def test_a_graphs_kernels_lose_their_page_faults_with_managed_memory(self):
        """The kernel takes 3 ms, of which 2 go to faults."""
        main = self.main
        managed = main.alloc(MANAGED, SIZE)
        main.call("other", stream=STREAM, name="cuStreamBeginCapture")
        main.call("launch", [region(UNKNOWN, managed)], stream=STREAM, kernel="a", flags=CAPTURED)
        main.call("other", stream=STREAM, name="cuStreamEndCapture")
        for _ in range(STEPS):
            main.page(GPU_FAULT, managed, 1, main.now + US, 2 * MS)
            main.enqueue(STREAM, 3 * MS, name="a")
            main.call("graph_launch", stream=STREAM, handle=0x900)
            self.wait_and_probe(managed, SIZE, 1, 1)
        main.free(managed)
        self.assert_near(self.modes()["pinned"]["spent"]["kernels_ns"], STEPS * MS, 0.05)
