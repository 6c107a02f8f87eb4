#include "daemon/image/sentinel.h"

struct Sentinel {
    const Vm *vm;
    Permit permit;
    GAsyncQueue *dismissal;
    GThread *thread;
};

/* Gives the refusal, or NULL. */
static gpointer keep_watch(gpointer data)
{
    const Sentinel *sentinel = data;
    GError *refusal = NULL;
    while (permit_holds(sentinel->permit, &refusal))
        if (g_async_queue_timeout_pop(sentinel->dismissal,
                                      PERMIT_INTERVAL_MS * G_TIME_SPAN_MILLISECOND))
            return NULL;
    vm_abort(sentinel->vm);
    return refusal;
}

Sentinel *sentinel_post(const Vm *vm, Permit permit)
{
    Sentinel *sentinel = g_new(Sentinel, 1);
    *sentinel = (Sentinel){ vm, permit, g_async_queue_new() };
    sentinel->thread = g_thread_new("sentinel", keep_watch, sentinel);
    return sentinel;
}

void sentinel_dismiss(Sentinel *sentinel, GError **error)
{
    g_async_queue_push(sentinel->dismissal, sentinel);
    g_autoptr(GError) refusal = g_thread_join(sentinel->thread);
    if (refusal && error && *error) {
        g_error_free(*error);
        *error = g_steal_pointer(&refusal);
    }
    g_async_queue_unref(sentinel->dismissal);
    g_free(sentinel);
}
