#include "daemon/helpers/ram/crew.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* Beyond this many, starting one takes longer than it saves. */
#define MAX_THREADS 4

typedef struct {
    CrewTask task;
    const void *context;
    size_t count;
    size_t next; /* atomic, as is `error` */
    int error;
} Work;

static void *take_tasks(void *data)
{
    Work *work = data;
    for (size_t i; (i = __atomic_fetch_add(&work->next, 1, __ATOMIC_RELAXED)) < work->count;)
        if (!work->task(work->context, i))
            __atomic_store_n(&work->error, errno ? errno : EIO, __ATOMIC_RELAXED);
    return NULL;
}

bool crew_perform(CrewTask task, const void *context, size_t count, size_t per_thread)
{
    static long cores;
    cores = cores ? cores : sysconf(_SC_NPROCESSORS_ONLN);

    Work work = { task, context, count, 0, 0 };
    pthread_t others[MAX_THREADS - 1];
    size_t started = 0;
    while (started < MAX_THREADS - 1 && (long)started + 1 < cores &&
           (started + 2) * per_thread <= count &&
           pthread_create(&others[started], NULL, take_tasks, &work) == 0)
        started++;
    take_tasks(&work);
    while (started)
        pthread_join(others[--started], NULL);
    errno = work.error;
    return !work.error;
}
