/* What a replay assumes where the trace cannot tell how much of a buffer was touched. */
#pragma once

enum guess {
    GUESS_LIKELY, /* kernels touch their buffers once, and the CPU what it has time for */
    GUESS_LIGHT,  /* kernels touch next to nothing, and the CPU only what it must */
    GUESS_HEAVY,  /* both spread out as far as they can, and kernels add their time to that */
    GUESS_COUNT
};
