/* The memspy command: finds the subcommand and runs it. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "cli/cli.h"

static const struct command commands[] = {
    {"run", "-- COMMAND [ARG...]", "Record a program, report on it, and recommend a memory mode.",
     "memspy run -- ./app --size 4096", command_run},
    {"try", "-- COMMAND [ARG...]", "Apply the advice to the unmodified program, and time it.",
     "memspy try --compare result.bin -- ./app --size 4096", command_try},
    {"record", "-- COMMAND [ARG...]", "Run a CUDA program and write its trace.",
     "memspy record -o app.trace -- ./app --size 4096", command_record},
    {"report", "TRACE|FOLDER...", "Say what a recorded program did. Needs no GPU.",
     "memspy report app.trace", command_report},
    {"replay", "TRACE", "Time a trace in every memory mode, and recommend one.",
     "memspy replay --max-managed 256M app.trace", command_replay},
    {"calibrate", "", "Measure this machine, and write its profile.",
     "memspy calibrate -o lab.json", command_calibrate},
    {"strip", "TRACE NEW-FILE", "Copy a deep trace without the program's code and data.",
     "memspy strip app.trace shared.trace", command_strip},
};

static void print_usage(FILE *out)
{
    fputs("memspy tells which CUDA memory mode a program should use.\n\n"
          "Usage: memspy COMMAND [OPTION...]\n\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-11s%s\n", commands[i].name, commands[i].summary);
    fputs("\n`memspy COMMAND --help` lists its options. This also records a program:\n"
          "  LD_PRELOAD=libmemspy.so ./app\n",
          out);
}

static int dispatch(char **words)
{
    if (!*words) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, *words)) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(*words, "--version") == 0) {
        puts(PACKAGE_STRING);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(*words, commands[i].name) == 0)
            return commands[i].main(&commands[i], words);
    return cli_fail("\"%s\" is not a command. See `memspy --help`.", *words);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    int status = dispatch(argc ? argv + 1 : argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail("cannot write the output: %s.", g_strerror(errno));
    return status;
}
