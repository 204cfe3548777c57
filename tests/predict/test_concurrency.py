"""Programs with several threads, GPUs, or very many streams: simulated, and on the fake driver."""

import random

from support.harness import KIB, MB, MODES, MS, US, Case
from support.machines import curve, machine
from support.traces import DEVICE, HOST, PINNED, POOL, REGISTERED, Program

FREE_PINNING = {mode: {"allocate": curve(0, 1e9)} for mode in ("pinned", "registered")}
CHECKED = {"FAKE_CUDA_LOG": "log", "FAKE_CUDA_CHECKS_GPUS": 1, "FAKE_CUDA_GPUS": 3}


def work_loop(thread, stream, *, size=10 * MB, rounds=20, cpu_ns=2 * MS, kernel_ns=3 * MS):
    """Each round takes cpu_ns + kernel_ns, and 1 ms for every 25 MB."""
    device, host = thread.alloc(DEVICE, size), thread.alloc(PINNED, size)
    for _ in range(rounds):
        thread.now += cpu_ns
        thread.upload(device, host, size, stream, rate=25)
        thread.launch(kernel_ns, device, stream=stream)
        thread.sync_stream(stream)


def with_workers(count, *, on_own_gpus=False, setup_ns=0, **how):
    """The main thread allocates, starts the workers, joins them, and frees."""
    program = Program()
    main = program.main
    scratch = main.alloc(DEVICE, KIB)
    for number in range(count):
        worker = program.thread()
        worker.now, worker.device = main.now + setup_ns + number * 500 * US, number * on_own_gpus
        work_loop(worker, 0x100 + 16 * number, **how)
    main.now = max(thread.now for thread in program.threads) + MS
    main.free(scratch)
    return program


def one_thread_on_gpus(count, size=25 * MB):
    program = Program()
    main, buffers = program.main, []
    host = main.alloc(PINNED, size)
    for main.device in range(count):
        buffers.append(main.alloc(DEVICE, size))
    for _ in range(20):
        for main.device, device in enumerate(buffers):
            stream = 0x100 + 16 * main.device
            main.upload(device, host, size, stream, rate=25)
            main.launch(MS, device, *buffers, stream=stream)
            main.call("event_record", stream=stream, handle=0x70)
        for main.device in range(count):
            main.sync_stream(0x100 + 16 * main.device)
    return program


def random_team(rng):
    """Threads that overlap at random, on up to three GPUs, and that use each other's buffers."""
    program, buffers = Program(), []
    threads = [program.main] + [program.thread() for _ in range(rng.randint(1, 4))]
    for _ in range(rng.choice([40, 700])):
        thread = min(threads, key=lambda each: each.now + rng.randrange(20_000))
        thread.device = rng.randrange(3) if rng.random() < 0.2 else thread.device
        stream, action = 0x100 + 16 * (3 * thread.id + thread.device), rng.random()
        if not buffers or action < 0.1:
            size = rng.choice([100, 5000, 200_001])
            kinds = rng.choice([DEVICE, POOL]), rng.choice([HOST, PINNED, REGISTERED])
            buffers.append((*(thread.alloc(kind, size, ns=30_000) for kind in kinds), size))
            continue
        device, host, size = rng.choice(buffers)
        if action < 0.15:
            buffers.remove((device, host, size))
            thread.free(device, ns=30_000)
        elif action < 0.35:
            thread.upload(device, host, size, stream, blocks=True)
        elif action < 0.5:
            thread.download(host, device, size, stream)
        elif action < 0.75:
            thread.launch(30_000, device, stream=stream)
        elif action < 0.85:
            thread.call(rng.choice(["event_record", "stream_wait"]), stream=stream, handle=0x70)
        else:
            thread.sync_stream(stream)
    return program


class Simulated(Case):
    environment = {}  # noqa: RUF012 (there is no driver at all)

    def times_ms(self, program):
        modes = self.simulate(program, machine(**FREE_PINNING))["modes"]
        return {name: mode.get("predicted_ns", 0) / MS for name, mode in modes.items()}

    def test_a_thread_that_a_pageable_copy_blocks_holds_up_no_other(self):
        """A round takes 5.4 ms from pinned memory, and 7 from pageable."""
        for count in (1, 3):
            times = self.times_ms(with_workers(count, on_own_gpus=True))
            self.assert_near(times["pinned"], 20 * 5.4, 0.05)
            self.assert_near(times["pageable"], 5 + 20 * 7, 0.08)

    def test_threads_that_take_turns_pass_on_what_a_mode_saves(self):
        program = Program()
        main, other = program.main, program.thread()
        device, host = main.alloc(DEVICE, 10 * MB), main.alloc(HOST, 10 * MB)
        for _ in range(50):
            main.upload(device, host, 10 * MB, rate=5)
            other.now = main.now + MS
            other.launch(US, device)
            main.now = other.now + MS
        times = self.times_ms(program)
        self.assert_near(times["pageable"] - times["pinned"], 50 * 1.6, 0.08)

    def test_folding_keeps_the_gaps_of_the_slowest_thread(self):
        """A round takes 4 ms of CPU time and 6.4 on the GPU. At first, only one thread computes."""
        program = Program()
        threads = [program.main, program.thread()]
        buffers = [(each.alloc(DEVICE, MB), each.alloc(PINNED, MB)) for each in threads]
        for number in range(200):
            start_ns = max(each.now for each in threads)
            cpu_times = [4 * MS, 3800 * US if number > 50 else 0]
            for thread, (device, host), cpu_ns in zip(threads, buffers, cpu_times):
                stream, thread.now = 0x100 + 16 * thread.id, start_ns + cpu_ns
                thread.upload(device, host, MB, stream, rate=25)
                thread.launch(6400 * US, device, stream=stream)
                thread.sync_stream(stream)
        self.assert_near(self.times_ms(program)["pinned"], 200 * 10.4, 0.05)

    def test_time_before_the_threads_start_counts_once(self):
        short, long = (self.times_ms(with_workers(3, setup_ns=ns)) for ns in (0, 5000 * MS))
        self.assert_near(long["pinned"] - short["pinned"], 5000, 0.01)

    def test_each_gpu_has_its_own_link_and_engines(self):
        for count in (1, 3):
            times = self.times_ms(one_thread_on_gpus(count))
            self.assert_near(times["pinned"], 20 * 2, 0.05)
            self.assert_near(times["pageable"], 20 * (5 * count + 1), 0.15)

    def test_threads_on_one_gpu_share_its_link_and_those_on_several_do_not(self):
        how = {"size": 100 * MB, "cpu_ns": 0, "kernel_ns": US}
        self.assert_near(self.times_ms(with_workers(3, **how))["pinned"], 3 * 80, 0.05)
        apart = self.times_ms(with_workers(3, on_own_gpus=True, **how))
        self.assert_near(apart["pinned"], 80, 0.05)

    def test_random_teams_get_ordered_ranges(self):
        for seed in range(30):
            modes = self.simulate(random_team(random.Random(seed)), "h100")["modes"]
            for mode in (mode for mode in modes.values() if "unavailable" not in mode):
                self.assertTrue(0 < mode["low_ns"] <= mode["predicted_ns"] <= mode["high_ns"], seed)


class Replayed(Case):
    def replayed(self, program, *words, **env):
        """Returns the result, and what the fake driver saw. No mode may fail."""
        result = self.replay(*words, self.write_trace(program), **CHECKED | env)
        for mode in MODES[:-1]:
            self.assertNotIn("failed", result["modes"][mode].get("unavailable", ""))
        log = self.read_json("log")
        self.assertEqual(log["leaks"], 0)
        return result, log

    def test_threads_are_replayed_as_threads(self):
        small = {"size": 64 * KIB, "rounds": 4, "cpu_ns": 100 * US, "kernel_ns": MS}
        self.assertEqual(self.replayed(with_workers(1, **small))[1]["threads"], 1)
        self.assertGreaterEqual(self.replayed(with_workers(3, **small))[1]["threads"], 3)

    def test_a_long_pause_of_all_threads_is_not_waited_out(self):
        program = with_workers(2, setup_ns=60_000 * MS, size=KIB, rounds=2, kernel_ns=2000 * MS)
        result, _ = self.replayed(program, FAKE_CUDA_GPUS=1)
        self.assertGreater(result["as_recorded"]["scale"], 0.02)
        self.assertGreater(result["as_recorded"]["predicted_ns"], 63_000 * MS)

    def test_each_gpu_is_replayed_on_its_own_where_all_exist(self):
        result, log = self.replayed(one_thread_on_gpus(3, 64 * KIB))
        self.assertEqual(log["gpus"], 0b111)
        self.assert_noted(result, "3 GPUs are all replayed. memspy's own tests of that use a fake")

    def test_with_too_few_gpus_or_with_one_chosen_only_the_busiest_is_replayed(self):
        program = one_thread_on_gpus(3, 64 * KIB)
        program.main.device = 1
        program.main.upload(program.main.alloc(DEVICE, MB), 1 << 30, MB)
        for words, count, gpus in [([], 2, 0b010), ([], 1, 0b001), (["--device", 2], 3, 0b100)]:
            result, log = self.replayed(program, *words, FAKE_CUDA_GPUS=count)
            self.assertEqual(log["gpus"], gpus)
            self.assert_noted(result, "Only its work on the busiest is replayed")

    def test_random_teams_touch_only_live_memory_of_their_own_gpu(self):
        for seed in range(8):
            with self.subTest(seed):
                self.replayed(random_team(random.Random(seed)))

    def test_every_stream_and_event_that_is_replayed_is_its_own(self):
        program = Program()
        main = program.main
        device, host = main.alloc(DEVICE, KIB), main.alloc(PINNED, KIB)
        main.upload(device, host, KIB)
        for stream in range(0x100, 0x100 + 200):
            main.launch(US, stream=stream)
        main.sync()
        for event in range(5000):
            main.call("event_record", stream=0x100, handle=0x1000 + event)
        main.free(device)
        _, log = self.replayed(program)
        self.assertEqual((log["streams"], log["events"]), (200, 5000))
