#include "daemon/store/appender.h"

#include "daemon/util/fault.h"
#include "daemon/util/io.h"

#include <fcntl.h>

#define CHUNK_BYTES MIB
#define MAX_QUEUED_CHUNKS 16
#define MAX_IDLE_BUFFERS 32

typedef struct {
    char *buffer;
    size_t size;
    uint64_t offset;
    bool cached;
} Chunk;

struct Appender {
    Store *store;
    int fd;
    Chunk next;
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

static void write_chunk(gpointer data, gpointer context)
{
    g_autofree Chunk *chunk = data;
    Appender *appender = context;

    /* A filesystem that refuses O_DIRECT simply goes on caching. */
    fcntl(appender->fd, F_SETFL, chunk->cached ? 0 : O_DIRECT);
    g_autoptr(GError) error = NULL;
    if (store_check_room(appender->store, chunk->size, &error) &&
        !io_write_at(appender->fd, chunk->buffer, chunk->size, chunk->offset))
        fail_errno(&error, "cannot write to the store");
    buffer_return(chunk->buffer);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&appender->lock);
    if (!appender->failure)
        appender->failure = g_steal_pointer(&error);
    appender->queued--;
    g_cond_signal(&appender->progress);
}

Appender *appender_new(Store *store, int fd, uint64_t offset)
{
    Appender *appender = g_new0(Appender, 1);
    appender->store = store;
    appender->fd = fd;
    appender->next.offset = offset;
    appender->thread = g_thread_pool_new(write_chunk, appender, 1, FALSE, NULL);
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

/* Queues what has gathered, and waits until no more than `backlog` chunks are unwritten. */
static bool submit(Appender *appender, guint backlog, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&appender->lock);
    Chunk *next = &appender->next;
    if (next->size) {
        appender->queued++;
        g_thread_pool_push(appender->thread, g_memdup2(next, sizeof *next), NULL);
        *next = (Chunk){ .offset = next->offset + next->size, .cached = next->cached };
    }
    while (appender->queued > backlog)
        g_cond_wait(&appender->progress, &appender->lock);
    if (appender->failure)
        g_propagate_error(error, g_error_copy(appender->failure));
    return !appender->failure;
}

bool appender_add(Appender *appender, const void *page, GError **error)
{
    Chunk *next = &appender->next;
    if (!next->buffer)
        next->buffer = buffer_take();
    memcpy(next->buffer + next->size, page, PAGE_BYTES);
    next->size += PAGE_BYTES;
    return next->size < CHUNK_BYTES || submit(appender, MAX_QUEUED_CHUNKS, error);
}

void appender_use_cache(Appender *appender)
{
    submit(appender, G_MAXUINT, NULL); /* a failure shows again at the drain */
    appender->next.cached = true;
}

bool appender_drain(Appender *appender, GError **error)
{
    return submit(appender, 0, error) && fault_point("pack.written", error);
}
