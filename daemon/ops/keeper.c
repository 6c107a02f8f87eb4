#include "daemon/ops/keeper.h"

#define TICK (250 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    char *key;
    gpointer thing;
    GDestroyNotify clear;
    size_t weight;
    GStrv snapshot_ids;
    gint64 last_use;
} Kept;

struct Keeper {
    Db *db;
    GTimeSpan idle_time;
    size_t capacity;
    GDestroyNotify clear;
    GThread *sweeper;

    GMutex lock;
    GCond changed;
    GQueue kept; /* the last used first */
    bool closed;
};

static void kept_free(Kept *kept)
{
    g_atomic_rc_box_release_full(kept->thing, kept->clear);
    g_strfreev(kept->snapshot_ids);
    g_free(kept->key);
    g_free(kept);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kept, kept_free)

static bool is_stale(const Keeper *keeper, const Kept *kept)
{
    for (char **id = kept->snapshot_ids; *id; id++) {
        g_autoptr(Snapshot) snapshot = db_snapshot_get(keeper->db, NULL, *id, NULL);
        if (!snapshot)
            return true;
    }
    return g_get_monotonic_time() - kept->last_use > keeper->idle_time;
}

/* Things are freed outside the lock, since that may take a while and other locks. */
static void sweep(Keeper *keeper)
{
    g_autoslist(Kept) stale = NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&keeper->lock);
    for (GList *item = keeper->kept.head, *next; item; item = next) {
        next = item->next;
        if (is_stale(keeper, item->data)) {
            stale = g_slist_prepend(stale, item->data);
            g_queue_delete_link(&keeper->kept, item);
        }
    }
}

/* Gives false once it is closed. */
static bool await_tick(Keeper *keeper)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&keeper->lock);
    while (!keeper->closed && !keeper->kept.length)
        g_cond_wait(&keeper->changed, &keeper->lock);
    if (!keeper->closed)
        g_cond_wait_until(&keeper->changed, &keeper->lock, g_get_monotonic_time() + TICK);
    return !keeper->closed;
}

static gpointer keep_sweeping(gpointer keeper)
{
    while (await_tick(keeper))
        sweep(keeper);
    return NULL;
}

Keeper *keeper_new(Db *db, GTimeSpan idle_time, size_t capacity, GDestroyNotify clear)
{
    Keeper *keeper = g_new(Keeper, 1);
    *keeper = (Keeper){ .db = db, .idle_time = idle_time, .capacity = capacity, .clear = clear };
    keeper->sweeper = g_thread_new("keeper", keep_sweeping, keeper);
    return keeper;
}

static gint compare_key(gconstpointer kept, gconstpointer key)
{
    return strcmp(((const Kept *)kept)->key, key);
}

static Kept *take(Keeper *keeper, const char *key)
{
    GList *item = g_queue_find_custom(&keeper->kept, key, compare_key);
    Kept *kept = item ? item->data : NULL;
    g_queue_remove(&keeper->kept, kept);
    return kept;
}

static size_t total_weight(const Keeper *keeper)
{
    size_t total = 0;
    for (const GList *item = keeper->kept.head; item; item = item->next)
        total += ((const Kept *)item->data)->weight;
    return total;
}

void keeper_put(Keeper *keeper, const char *key, gpointer thing, size_t weight,
                const char *const *snapshot_ids)
{
    g_autoptr(Kept) replaced = NULL;
    g_autoslist(Kept) crowded_out = NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&keeper->lock);
    if (keeper->closed)
        return;

    Kept kept = { g_strdup(key), g_atomic_rc_box_acquire(thing),   keeper->clear,
                  weight,        g_strdupv((char **)snapshot_ids), g_get_monotonic_time() };
    replaced = take(keeper, key);
    g_queue_push_head(&keeper->kept, g_memdup2(&kept, sizeof kept));
    while (total_weight(keeper) > keeper->capacity)
        crowded_out = g_slist_prepend(crowded_out, g_queue_pop_tail(&keeper->kept));
    g_cond_signal(&keeper->changed);
}

gpointer keeper_get(Keeper *keeper, const char *key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&keeper->lock);
    Kept *kept = take(keeper, key);
    if (!kept)
        return NULL;
    kept->last_use = g_get_monotonic_time();
    g_queue_push_head(&keeper->kept, kept);
    return g_atomic_rc_box_acquire(kept->thing);
}

void keeper_clear(Keeper *keeper)
{
    g_mutex_lock(&keeper->lock);
    GQueue all = keeper->kept;
    g_queue_init(&keeper->kept);
    g_mutex_unlock(&keeper->lock);
    g_queue_clear_full(&all, (GDestroyNotify)kept_free);
}

void keeper_close(Keeper *keeper)
{
    g_mutex_lock(&keeper->lock);
    keeper->closed = true;
    g_cond_signal(&keeper->changed);
    g_mutex_unlock(&keeper->lock);
    g_thread_join(keeper->sweeper);
    keeper_clear(keeper);
}
