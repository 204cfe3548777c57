/* Runs trials in a child process under a time limit, so that a kernel that crashes or never ends
 * loses only its own result. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "predict/trial/internal.h"
#include "util/clock.h"

#define ALL_TRIALS_NS 2000000000ull /* after which no more are begun */
#define TRIAL_LIMIT_MS 6000         /* with the start of the child's context */

/* The child's message for one trial. reject_reason points to a string literal. The child is a fork,
 * so the parent can read it. */
struct message {
    struct measured_kernel kernel;
    struct trial trial;
    bool is_last;                                 /* the child's context may be broken */
    char gpu[sizeof(((struct gpu *)NULL)->name)]; /* its name; empty if there is none */
};

_Static_assert(sizeof(struct message) <= PIPE_BUF, "a message must arrive whole");

struct runner {
    const struct model *model;
    const struct trial_options *options;
    GArray *trials, *kernels;
    uint64_t deadline_ns;
    bool only_names_gpu; /* the child sends one message, and runs nothing */
    char *gpu;           /* the name from the first child that had a GPU */
};

static struct measured_kernel *kernel_of(const struct runner *runner, guint trial)
{
    return AT(runner->kernels, struct measured_kernel,
              AT(runner->trials, struct trial, trial)->kernel);
}

static bool is_done(const struct runner *runner, guint trial)
{
    return kernel_of(runner, trial)->reject_reason ||
           AT(runner->trials, struct trial, trial)->is_cached;
}

static _Noreturn void run_child(const struct runner *runner, guint first, int out)
{
    uint32_t recorded = model_op(runner->model, kernel_of(runner, first)->call)->shape->device;
    bool is_chosen = runner->options->device != NONE;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO); /* kernels may print */
    struct gpu *gpu = gpu_open(is_chosen ? runner->options->device : recorded, is_chosen, NULL);
    for (guint i = first; i < runner->trials->len; i++) {
        struct message message = {.kernel = *kernel_of(runner, i),
                                  .trial = *AT(runner->trials, struct trial, i)};
        if (is_done(runner, i))
            continue;
        g_strlcpy(message.gpu, gpu ? gpu->name : "", sizeof(message.gpu));
        if (runner->only_names_gpu)
            message.is_last = true;
        else if (!gpu || (i != first && clock_now_ns() > runner->deadline_ns))
            message.kernel.reject_reason =
                gpu ? "there was no time to try it" : "there was no GPU to try it on";
        else
            message.is_last = !time_kernel(gpu, runner->model, runner->options->max_managed_bytes,
                                           &message.trial, &message.kernel);
        if (write(out, &message, sizeof(message)) != sizeof(message) || message.is_last)
            break;
    }
    _exit(0);
}

/* Returns the trial to go on with, in a new child. */
static guint listen_to_child(struct runner *runner, guint first, int in)
{
    for (guint i = first; i < runner->trials->len; i++) {
        struct measured_kernel *kernel = kernel_of(runner, i);
        struct message message = {.is_last = true};
        if (is_done(runner, i))
            continue;
        if (poll(&(struct pollfd){in, POLLIN, 0}, 1, TRIAL_LIMIT_MS) != 1)
            kernel->reject_reason = "it did not end within the time limit in a trial";
        else if (read(in, &message, sizeof(message)) != sizeof(message))
            kernel->reject_reason = "it crashed its trial";
        else
            *kernel = message.kernel;
        AT(runner->trials, struct trial, i)->faulting_ns = message.trial.faulting_ns;
        if (!runner->gpu && message.gpu[0])
            runner->gpu = g_strdup(message.gpu);
        if (message.is_last)
            return i + 1;
    }
    return runner->trials->len;
}

/* Returns the next trial to run, or `first` if no child could be started. */
static guint run_from(struct runner *runner, guint first)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return first;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        run_child(runner, first, ends[1]);
    close(ends[1]);
    guint next = child > 0 ? listen_to_child(runner, first, ends[0]) : first;
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    return next;
}

char *child_run_trials(const struct model *model, const struct trial_options *options,
                       GArray *trials, GArray *kernels)
{
    struct runner runner = {model, options, trials, kernels,
                            .deadline_ns = clock_now_ns() + ALL_TRIALS_NS};
    for (guint i = 0, next; i < trials->len; i = MAX(next, i + 1)) {
        const char **reason = &kernel_of(&runner, i)->reject_reason;
        if (!is_done(&runner, i) && clock_now_ns() > runner.deadline_ns)
            *reason = "there was no time to try it";
        next = is_done(&runner, i) ? i + 1 : run_from(&runner, i);
        if (next == i)
            *reason = "no process could be started to try it";
    }
    return runner.gpu;
}

/* The child works on copies, so that its failure is not held against a kernel. */
char *child_find_gpu(const struct model *model, const struct trial_options *options, GArray *trials,
                     GArray *kernels)
{
    g_autoptr(GArray) trials_copy = g_array_copy(trials);
    g_autoptr(GArray) kernels_copy = g_array_copy(kernels);
    struct runner runner = {model, options, trials_copy, kernels_copy, .only_names_gpu = true};
    guint first = 0;
    while (first < trials->len && is_done(&runner, first))
        first++;
    if (first < trials->len)
        run_from(&runner, first);
    return runner.gpu;
}
