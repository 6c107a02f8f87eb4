#include "daemon/store/appender.h"

#include "daemon/store/internal.h"
#include "daemon/util/fault.h"
#include "daemon/util/files.h"
#include "daemon/util/io.h"

#include <fcntl.h>

#define CHUNK_BYTES MIB
#define MAX_QUEUED_JOBS 16
#define MAX_IDLE_BUFFERS 32

typedef struct Job Job;
struct Job {
    bool (*perform)(Appender *appender, const Job *job, GError **error);
    char *buffer;
    size_t size;
    uint64_t offset;
    bool cached;
};

struct Appender {
    Store *store;
    int fd;
    Job next;
    GThreadPool *thread;

    GMutex lock;
    GCond progress;
    guint queued;
    GError *failure;
};

/* Faulting in a new buffer takes longer than writing it out, so they are kept. */
static GQueue idle_buffers = G_QUEUE_INIT;
G_LOCK_DEFINE_STATIC(idle_buffers);

static char *buffer_take(void)
{
    G_LOCK(idle_buffers);
    char *buffer = g_queue_pop_head(&idle_buffers);
    G_UNLOCK(idle_buffers);
    return buffer ? buffer : g_aligned_alloc(1, CHUNK_BYTES, PAGE_BYTES);
}

static void buffer_return(char *buffer)
{
    G_LOCK(idle_buffers);
    if (idle_buffers.length < MAX_IDLE_BUFFERS)
        g_queue_push_head(&idle_buffers, g_steal_pointer(&buffer));
    G_UNLOCK(idle_buffers);
    g_aligned_free(buffer);
}

static bool write_chunk(Appender *appender, const Job *chunk, GError **error)
{
    /* A filesystem that refuses O_DIRECT simply goes on caching. */
    fcntl(appender->fd, F_SETFL, chunk->cached ? 0 : O_DIRECT);
    bool written = store_check_room(appender->store, chunk->size, error) &&
                   (io_write_at(appender->fd, chunk->buffer, chunk->size, chunk->offset) ||
                    fail_errno(error, "cannot write to the store"));
    buffer_return(chunk->buffer);
    return written;
}

static bool sync_name(Appender *appender, const Job *job, GError **error)
{
    return directory_sync(appender->store->packs_directory, error);
}

static bool sync_contents(Appender *appender, const Job *job, GError **error)
{
    return file_sync(appender->fd, "a new pack", error);
}

static void perform(gpointer data, gpointer context)
{
    g_autofree Job *job = data;
    Appender *appender = context;
    g_autoptr(GError) error = NULL;
    job->perform(appender, job, &error);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&appender->lock);
    if (!appender->failure)
        appender->failure = g_steal_pointer(&error);
    appender->queued--;
    g_cond_signal(&appender->progress);
}

static void enqueue(Appender *appender, Job job)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&appender->lock);
    appender->queued++;
    g_thread_pool_push(appender->thread, g_memdup2(&job, sizeof job), NULL);
}

Appender *appender_new(Store *store, int fd, uint64_t offset)
{
    Appender *appender = g_new(Appender, 1);
    *appender = (Appender){ .store = store, .fd = fd, .next = { write_chunk, .offset = offset } };
    appender->thread = g_thread_pool_new(perform, appender, 1, FALSE, NULL);
    enqueue(appender, (Job){ sync_name });
    return appender;
}

void appender_free(Appender *appender)
{
    g_thread_pool_free(appender->thread, FALSE, TRUE);
    if (appender->next.buffer)
        buffer_return(appender->next.buffer);
    g_clear_error(&appender->failure);
    g_free(appender);
}

static void enqueue_gathered(Appender *appender)
{
    Job *next = &appender->next;
    if (next->size)
        enqueue(appender, *next);
    *next = (Job){ write_chunk, .offset = next->offset + next->size, .cached = next->cached };
}

static bool await_backlog(Appender *appender, guint jobs, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&appender->lock);
    while (appender->queued > jobs)
        g_cond_wait(&appender->progress, &appender->lock);
    if (appender->failure)
        g_propagate_error(error, g_error_copy(appender->failure));
    return !appender->failure;
}

bool appender_add(Appender *appender, const void *page, GError **error)
{
    Job *next = &appender->next;
    if (!next->buffer)
        next->buffer = buffer_take();
    memcpy(next->buffer + next->size, page, PAGE_BYTES);
    next->size += PAGE_BYTES;
    if (next->size < CHUNK_BYTES)
        return true;
    enqueue_gathered(appender);
    return await_backlog(appender, MAX_QUEUED_JOBS, error);
}

void appender_use_cache(Appender *appender)
{
    if (!appender->next.cached)
        enqueue_gathered(appender);
    appender->next.cached = true;
}

void appender_begin_sync(Appender *appender)
{
    enqueue_gathered(appender);
    enqueue(appender, (Job){ sync_contents });
}

bool appender_drain(Appender *appender, GError **error)
{
    return await_backlog(appender, 0, error) && fault_point("pack.written", error);
}
