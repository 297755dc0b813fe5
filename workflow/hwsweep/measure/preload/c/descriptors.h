/* Room for the counters' file descriptors: one for each event on each thread.
 *
 * The program must not find its limit changed or its descriptors used up, nor get numbers that
 * select() cannot take. So while counters are opened, the soft limit is raised and the low numbers
 * are plugged, which sends the counters' above them. Both are undone before the program goes on;
 * a descriptor above the limit stays usable. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

/* Stay free throughout, for threads of the program that are in no team. */
enum { SPARE = 16 };

static struct rlimit program_limit;
static int plugs[FD_SETSIZE], plugged;
static long limit;
/* Whether the counters hold numbers that the program could have had. */
static bool crowded;

static long least(long one, long other)
{
    return one < other ? one : other;
}

/* The caller holds a lock around each of these. Making room twice does no harm. */
static void descriptors_make_room(long wanted)
{
    if (limit || getrlimit(RLIMIT_NOFILE, &program_limit))
        return;
    long soft = program_limit.rlim_cur < INT_MAX ? (long)program_limit.rlim_cur : INT_MAX;
    long hard = program_limit.rlim_max < INT_MAX ? (long)program_limit.rlim_max : INT_MAX;
    limit = setrlimit(RLIMIT_NOFILE, &(struct rlimit){program_limit.rlim_max, program_limit.rlim_max}) ? soft : hard;
    /* Where the hard limit is too low for that, the program still keeps a fifth. */
    long left = limit - wanted - SPARE;
    long kept = least(least(soft, FD_SETSIZE), left > limit / 5 ? left : limit / 5);
    crowded |= left < soft;
    for (int plug = open("/", O_PATH | O_CLOEXEC); plug >= 0; plug = fcntl(plug, F_DUPFD_CLOEXEC, 0)) {
        if (plug >= kept || plugged == FD_SETSIZE) {
            close(plug);
            break;
        }
        plugs[plugged++] = plug;
    }
}

/* The number that the next one would get, or -1 with errno set. */
static int next_descriptor(void)
{
    int next = open("/", O_PATH | O_CLOEXEC);
    if (next >= 0)
        close(next);
    return next;
}

static bool descriptors_are_free(int count)
{
    int next = next_descriptor();
    return next >= 0 && next + count + SPARE <= limit;
}

static bool descriptors_ran_out(void)
{
    int program_errno = errno;
    bool none = crowded && next_descriptor() < 0 && errno == EMFILE;
    errno = program_errno;
    return none;
}

static void descriptors_restore(void)
{
    while (plugged)
        close(plugs[--plugged]);
    if (limit)
        setrlimit(RLIMIT_NOFILE, &program_limit);
    limit = 0;
}
