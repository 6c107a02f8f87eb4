#include "api/rates.h"
#include <stdint.h>

#define NANOSECONDS INT64_C(1000000000)
#define BURST_NS (2 * NANOSECONDS)

static struct {
    GMutex lock;
    GHashTable *paid_until; /* client -> the time at which its calls so far are paid off */
    gint64 next_sweep;
} rates;

static gboolean is_paid_off(gpointer client, gpointer until, gpointer now)
{
    return *(gint64 *)until <= *(gint64 *)now;
}

bool rate_take(const char *client, int per_second, GError **error)
{
    if (!per_second)
        return true;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&rates.lock);
    gint64 now = g_get_monotonic_time() * 1000;
    if (!rates.paid_until)
        rates.paid_until = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (now >= rates.next_sweep) {
        g_hash_table_foreach_remove(rates.paid_until, is_paid_off, &now);
        rates.next_sweep = now + BURST_NS;
    }

    gint64 *until = g_hash_table_lookup(rates.paid_until, client);
    if (!until)
        g_hash_table_insert(rates.paid_until, g_strdup(client), until = g_new0(gint64, 1));
    gint64 owed_until = MAX(*until, now) + NANOSECONDS / per_second;
    if (owed_until > now + BURST_NS)
        return fail(error, ERROR_RATE_LIMITED, "more than %d such calls a second", per_second);
    *until = owed_until;
    return true;
}
