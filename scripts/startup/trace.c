/* Preloaded into guard, it marks each function that is entered. FUNCTIONS names a file of their addresses, in
 * ascending order, and ENTERED a file with one byte for each. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { MOST = 100000, BREAKPOINT = 0xcc, PAGE = 4096 };
static unsigned char *starts[MOST], first_bytes[MOST];
static int count;
/* Mapped, since the supervisor lets go of descriptors and stops calls that open a file. */
static char *marks;

static void entered(int signal, siginfo_t *info, void *context) {
    unsigned char *start = (unsigned char *)--((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    for (int at = 0; at < count; at++)
        if (starts[at] == start) {
            *start = first_bytes[at];
            marks[at] = 'y';
        }
}

__attribute__((constructor)) static void set_breakpoints(void) {
    unsetenv("LD_PRELOAD");
    FILE *functions = fopen(getenv("FUNCTIONS"), "r");
    while (count < MOST && fscanf(functions, "%p", (void **)&starts[count]) == 1) count++;
    fclose(functions);
    int output = open(getenv("ENTERED"), O_RDWR | O_CLOEXEC);
    marks = mmap(NULL, count, PROT_WRITE, MAP_SHARED, output, 0);
    unsigned char *text = starts[0] - (unsigned long)starts[0] % PAGE;
    if (mprotect(text, starts[count - 1] - text + 1, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
    for (int at = 0; at < count; at++) {
        first_bytes[at] = *starts[at];
        *starts[at] = BREAKPOINT;
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = entered, .sa_flags = SA_SIGINFO}, NULL);
}
