"""Predictions start from what the recording measured, on made-up machines with round figures."""

from support.harness import MB, MS, TRACES, US, Case
from support.machines import copying, curve, machine
from support.programs import round_trips
from support.traces import BACKINGS, DEVICE, HOST, PINNED, REGISTERED, Program, region

GPU = {"gpu.0.name": "Made-up GPU"}
FREE_PINNING = {mode: {"allocate": curve(0, 1e9)} for mode in ("pinned", "registered")}


class AnchorCase(Case):
    environment = {}  # noqa: RUF012 (there is no driver at all)

    def anchored(self, program, profile=None, **facts):
        program.add_facts(GPU | facts)
        return self.simulate(program, profile or machine(**FREE_PINNING))

    def assert_ms(self, time, ms, key="predicted_ns"):
        self.assert_near(time[key], ms * MS, 0.04)


class Anchoring(AnchorCase):
    def test_the_recorded_mode_takes_the_recorded_time(self):
        for rate in (2, 5, 12):
            result = self.anchored(round_trips(HOST, 10 * MB, trips=100, rate=rate))
            own, baseline = result["as_recorded"], result["verdict"]["baseline_ns"]
            self.assertAlmostEqual(own["predicted_ns"], baseline, delta=2)
            self.assert_ms(own, 400, "unanchored_ns")
            self.assertAlmostEqual(
                sum(result["misses"].values()), baseline - own["unanchored_ns"], delta=10
            )
            self.assertEqual(result["recommendation"]["is_firm"], rate == 5)

    def test_a_miss_in_page_locked_copies_goes_to_the_modes_that_make_them(self):
        """The profile's 25 GB/s would take 80 ms, but the recorded 20 took 100."""
        result = self.anchored(round_trips(PINNED, 10 * MB, trips=100, rate=20))
        modes = result["modes"]
        self.assert_near(result["misses"]["transfers_ns"], 19 * MS, 0.1)
        self.assert_ms(modes["registered"], 100)
        for mode in ("pageable", "mapped"):
            self.assert_near(modes[mode]["predicted_ns"], modes[mode]["unanchored_ns"], 0.03)

    def test_a_miss_in_pageable_copies_only_widens_the_range_of_page_locked_ones(self):
        usual, slow = (
            self.anchored(round_trips(HOST, 10 * MB, trips=100, rate=rate))["modes"]["pinned"]
            for rate in (5, 2.5)
        )
        self.assert_ms(slow, usual["predicted_ns"] / MS)
        self.assert_near(slow["high_ns"] - usual["high_ns"], 80 * MS, 0.1)

    def test_slow_allocations_stay_slow_in_modes_that_allocate_as_much(self):
        program = Program()
        main = program.main
        host = main.alloc(PINNED, MB)
        for _ in range(20):
            device = main.alloc(DEVICE, MB, ns=5 * MS)
            main.upload(device, host, MB, rate=25)
            main.free(device)
        profile = machine(device={"allocate": curve(MS, 1e9)}, **FREE_PINNING)
        result = self.anchored(program, profile)
        self.assert_near(result["misses"]["allocation_ns"], 80 * MS, 0.05)
        self.assert_ms(result["modes"]["registered"], 101)

    def test_threads_that_allocate_slowly_side_by_side_lose_that_time_once(self):
        program = Program()
        for thread in [program.main] + [program.thread() for _ in range(7)]:
            device, host = thread.alloc(DEVICE, MB, ns=50 * MS), thread.alloc(HOST, MB)
            for _ in range(100):
                thread.upload(device, host, MB, 0x100 + 16 * thread.id, rate=5 / 8, blocks=True)
            thread.free(device)
        self.assert_near(self.anchored(program)["misses"]["allocation_ns"], 50 * MS, 0.1)

    def test_a_program_feels_two_thirds_of_what_faster_accesses_gain(self):
        """Filling the input takes 2 ms in pageable memory, and 1 ms in pinned."""
        program = round_trips(HOST, 10 * MB, trips=100, rate=5, write_ns=3 * MS)
        profile = machine(pageable={"cpu_write": curve(0, 5)}, **FREE_PINNING)
        pinned = self.anchored(program, profile)["modes"]["pinned"]
        self.assert_near(pinned["predicted_ns"] - pinned["unanchored_ns"], 33 * MS, 0.1)

    def test_every_time_stays_positive_and_in_its_range_however_far_off_the_profile_is(self):
        for factor in (0.001, 1000):
            slow = {
                name: copying(rate * factor) for name, rate in [("pageable", 5), ("pinned", 25)]
            }
            for host in (HOST, PINNED):
                modes = self.anchored(round_trips(host, MB), machine(**slow))["modes"]
                for mode in (mode for mode in modes.values() if "unavailable" not in mode):
                    self.assertTrue(0 < mode["low_ns"] <= mode["predicted_ns"] <= mode["high_ns"])

    def test_the_profile_of_another_host_or_gpu_gives_that_machines_times(self):
        other_host = machine()
        other_host["facts"] = {"cpu": "Another CPU"}
        for profile in (other_host, machine(gpu="Another GPU")):
            program = round_trips(HOST, 10 * MB, trips=100, rate=2)
            result = self.anchored(program, profile, **{"host.cpu": "This CPU"})
            self.assertIsNone(result["misses"])
            self.assert_ms(result["as_recorded"], 400)

    def test_the_text_gives_both_times(self):
        done = self.memspy("replay", "--machine", "recorded", TRACES / "example.trace")
        text = " ".join(done.stdout.split())
        self.assertRegex(text, r"pageable \(now\) 517 ms .* in place of the simulated 30\d ms")
        self.assertRegex(text, r"recorded mode at 30\d ms, but the recording shows 517 ms")


class BeforeAnchoring(AnchorCase):
    """What the recorded mode must get right by itself."""

    def assert_faithful(self, result):
        self.assert_near(
            result["as_recorded"]["unanchored_ns"], result["verdict"]["baseline_ns"], 0.05
        )

    def one_upload(self, fill_ns, host=HOST, register_ns=0):
        program = Program()
        main = program.main
        device, data = main.alloc(DEVICE, 100 * MB), main.alloc(host, 100 * MB, ns=register_ns + 1)
        main.now += fill_ns
        main.upload(device, data, 100 * MB, rate=5 if host == HOST else 25)
        main.free(device)
        result = self.anchored(program, machine())
        self.assert_faithful(result)
        return result["modes"]

    def test_an_input_that_was_filled_before_the_run_is_not_filled_again(self):
        """Pinning 100 MB takes 100 ms here, of which 50 are for faulting it in."""
        before, during = self.one_upload(0), self.one_upload(60 * MS)
        self.assert_ms(before["pageable"], 20)
        self.assert_ms(before["registered"], 50 + 4)
        self.assert_ms(before["pinned"], 100 + 4)
        self.assert_ms(during["registered"], 100 + 10 + 4)

    def test_batches_in_shared_memory_are_not_touched_first_by_this_process(self):
        """A first touch of 10 MB would take 5 ms, which the gap of 2 ms nearly has room for."""
        program = Program()
        main = program.main
        device = main.alloc(DEVICE, 10 * MB)
        for _ in range(20):
            batch = main.alloc(HOST, 10 * MB, backing=BACKINGS.index("shared-memory"))
            main.now += 2 * MS
            main.upload(device, batch, 10 * MB, rate=5)
            main.sync()
        self.assert_faithful(self.anchored(program, machine()))

    def test_a_downloads_faults_show_whether_its_pages_were_new_and_how_large(self):
        """The copy takes 20 ms, and faults add 50 in small pages, or 27 in huge ones."""
        for faults, ms in [(25_000, 70), (50, 47), (0, 20)]:
            program = Program()
            main = program.main
            device, host = main.alloc(DEVICE, 100 * MB), main.alloc(HOST, 100 * MB)
            main.download(host, device, 100 * MB, rate=100 / ms)
            main.place(faults=faults)
            self.assert_faithful(self.anchored(program, machine()))

    def test_a_first_download_does_not_stand_for_its_repeats(self):
        """The rounds are so long that folding keeps one of each kind."""
        program = Program()
        main = program.main
        device, host = main.alloc(DEVICE, 500 * MB), main.alloc(HOST, 500 * MB)
        main.sync()
        for number in range(20):
            main.launch(MS, device)
            main.sync()
            main.download(host, device, 500 * MB, rate=5 if number else 500 / 350)
        self.assert_faithful(self.anchored(program, machine()))

    def test_large_uploads_do_not_stand_for_downloads_of_that_size(self):
        program = Program()
        main = program.main
        device, host = main.alloc(DEVICE, 800 * MB), main.alloc(PINNED, 800 * MB, ns=1)
        for _ in range(10):
            main.upload(device, host, 800 * MB, rate=25)
            main.sync()
            main.download(host, device, 800 * MB, rate=5)
        pinned = {"allocate": curve(0, 1e9), "download": curve(0, 5)}
        self.assert_faithful(self.anchored(program, machine(pinned=pinned)))

    def test_a_quick_registration_shows_that_the_pages_were_there(self):
        self.one_upload(0, REGISTERED, register_ns=100 * MS)
        program = Program()
        device, data = (
            program.main.alloc(DEVICE, 100 * MB),
            program.main.alloc(REGISTERED, 100 * MB, ns=5 * MS),
        )
        program.main.download(data, device, 100 * MB, rate=25)
        result = self.anchored(program, machine(registered={"allocate": curve(0, 1 / 0.55)}))
        self.assert_faithful(result)
        self.assert_ms(result["modes"]["pageable"], 20)

    def test_a_copy_between_host_buffers_is_the_cpus_time_once(self):
        program = round_trips(PINNED, MB, rate=25)
        main = program.main
        device, a, b = (main.alloc(kind, 10 * MB) for kind in (DEVICE, PINNED, PINNED))
        for _ in range(20):
            main.launch(MS, device, stream=0x50)
            main.work(main.now, 3 * MS, sides=(PINNED, PINNED), size=10 * MB)
            main.call(
                "copy", [region(HOST, a, 10 * MB), region(HOST, b, 10 * MB)], stream=0x50, ns=3 * MS
            )
            main.sync()
        self.assert_faithful(self.anchored(program))

    def test_a_wait_that_outlasts_the_gpu_keeps_that_time(self):
        program = round_trips(PINNED, MB, rate=25)
        for _ in range(50):
            program.main.launch(100 * US)
            program.main.call("device_sync", ns=2 * MS)
        self.assert_faithful(self.anchored(program))

    def test_a_kernel_on_the_recorded_gpus_own_memory_keeps_its_time(self):
        """At the profile's 100 GB/s, its 100 MB would take ten times as long."""
        program = round_trips(PINNED, 100 * MB, trips=1, rate=25)
        device = program.main.alloc(DEVICE, 100 * MB)
        program.main.upload(device, program.main.alloc(PINNED, 4), 4)
        for _ in range(1000):
            program.main.launch(100 * US, device)
        program.main.sync()
        self.assert_faithful(
            self.anchored(program, machine(device={"kernel_read": curve(0, 100)}, **FREE_PINNING))
        )

    def test_batched_copies_cost_what_a_batch_does(self):
        result = self.replay("--machine", "h100", TRACES / "twins/batch-copies-mended.trace")
        baseline_ns = result["verdict"]["baseline_ns"]
        self.assert_near(result["as_recorded"]["unanchored_ns"], baseline_ns, 0.15)

    def test_kernels_that_the_driver_slowed_are_slow_only_in_managed_memory(self):
        result = self.replay("--machine", "h100", TRACES / "cases/managed-scalar-faulty.trace")
        kernels = {
            name: mode["spent"]["kernels_ns"]
            for name, mode in result["modes"].items()
            if "spent" in mode
        }
        self.assert_near(kernels["managed"], 370 * MS, 0.05)
        self.assertLess(kernels["pinned"], 20 * MS)

    def test_each_life_of_a_buffer_is_filled_within_that_life(self):
        """The only gap with room for a first write comes before all lives but the first."""
        program = Program()
        main = program.main
        program.add_facts({"memspy.host_frees": "1"})
        device, host = main.alloc(DEVICE, 10 * MB), main.alloc(HOST, 10 * MB)
        main.now += 500 * MS
        for _ in range(20):
            main.upload(device, host, 10 * MB, rate=5)
            main.free_host(host, 10 * MB)
            main.now += US
        main.free(device)
        modes = self.anchored(program, machine())["modes"]
        self.assert_near(modes["pageable"]["spent"]["allocation_ns"], 5 * MS, 0.05)
