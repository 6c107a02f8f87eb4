/* Work that no call asks for. Each duty has a thread, so that a slow one holds up no other. */
#include "daemon/ops/internal.h"
#include "daemon/util/fault.h"
#include "db/roots.h"

#define SECONDS(count) ((count)*G_TIME_SPAN_SECOND)

static GArray *list_roots(void *db, GError **error)
{
    return db_list_checkpoints(db, error);
}

static bool collect(Service *service, GError **error)
{
    fault_count_apart("collect");
    bool collected = !store_has_garbage(service->store) ||
                     store_collect(service->store, list_roots, service->db, error);
    if (!collected)
        store_note_garbage(service->store);
    db_restore_reserve(service->db);
    return collected;
}

static bool forget_requests(Service *service, GError **error)
{
    return db_requests_expire(service->db, error);
}

typedef struct {
    const char *name;
    bool (*perform)(Service *service, GError **error);

    /* It rests for `rest` times as long as it ran, within these bounds. Each failure in a row
     * doubles the shortest. */
    GTimeSpan shortest;
    GTimeSpan longest;
    int rest;
} Duty;

static const Duty duties[] = {
    { "watching", watch_vms, SECONDS(1) / 4, SECONDS(1) / 4, 0 },
    { "collecting", collect, SECONDS(1), SECONDS(15), 10 },
    { "expiring", delete_due_snapshots, SECONDS(1), SECONDS(15), 200 },
    { "forgetting", forget_requests, SECONDS(60), SECONDS(60), 0 },
    { "pushing", push_pending, SECONDS(1) / 4, SECONDS(60), 0 },
    { "sweeping", bucket_sweep_if_due, SECONDS(1), SECONDS(600), 10 },
    { "tidying", bucket_forget_the_stale, SECONDS(3600), SECONDS(3600), 0 },
    { "tracing damage", damage_follow_up, SECONDS(1), SECONDS(60), 0 },
    { "scrubbing", damage_scrub_if_due, SECONDS(1), SECONDS(3600), 0 },
};

typedef struct {
    Service *service;
    const Duty *duty;
} Post;

static gpointer serve(gpointer data)
{
    g_autofree Post *post = data;
    const Duty *duty = post->duty;
    GTimeSpan shortest = duty->shortest;
    for (GTimeSpan rest = 0; service_rest(post->service, rest);) {
        g_autoptr(GError) error = NULL;
        gint64 start = g_get_monotonic_time();
        bool done = duty->perform(post->service, &error);
        if (!error_is(error, ERROR_NO_CAPACITY))
            error_log(&error, duty->name);

        shortest = done ? duty->shortest : MIN(2 * shortest, duty->longest);
        rest = CLAMP(duty->rest * (g_get_monotonic_time() - start), shortest, duty->longest);
    }
    return NULL;
}

void upkeep_start(Service *service)
{
    service->tenders = g_thread_pool_new(watch_tend, service, -1, FALSE, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(duties); i++)
        service->upkeepers =
            g_slist_prepend(service->upkeepers,
                            g_thread_new(duties[i].name, serve,
                                         g_memdup2(&(Post){ service, &duties[i] }, sizeof(Post))));
}

void upkeep_stop(Service *service)
{
    for (const GSList *item = service->upkeepers; item; item = item->next)
        g_thread_join(item->data);
    g_clear_slist(&service->upkeepers, NULL);
    g_thread_pool_free(service->tenders, FALSE, TRUE);
}
