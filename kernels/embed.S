/* Puts the compiled kernels into the analyzer. */
        .section .rodata
        .globl  kernels_fatbin
        .balign 64
kernels_fatbin:
        .incbin "kernels/stand_in.fatbin"

        .section .note.GNU-stack, "", %progbits
