#include "daemon/vm/spares.h"

#define LULL (50 * G_TIME_SPAN_MILLISECOND)
#define MAX_WAIT_FOR_LULL (5 * G_TIME_SPAN_SECOND)
#define RETRY_DELAY (10 * G_TIME_SPAN_SECOND)

struct Spares {
    Hypervisor *hypervisor;
    guint size;
    GThread *thread;

    GMutex lock;
    GCond changed;
    GArray *wanted; /* the last `size` Machines asked for */
    GPtrArray *ready;
    int busy;
    gint64 last_busy;
    bool closed;
};

static guint count_ready(const Spares *spares, const Machine *machine)
{
    guint count = 0;
    for (guint i = 0; i < spares->ready->len; i++)
        count += machine_equal(vm_machine(spares->ready->pdata[i]), machine);
    return count;
}

static guint count_wanted(const Spares *spares, const Machine *machine)
{
    guint count = 0;
    for (guint i = 0; i < spares->wanted->len; i++)
        count += machine_equal(&g_array_index(spares->wanted, Machine, i), machine);
    return count;
}

static Vm *take_surplus(Spares *spares)
{
    for (guint i = 0; i < spares->ready->len; i++) {
        const Machine *machine = vm_machine(spares->ready->pdata[i]);
        if (spares->closed || count_ready(spares, machine) > count_wanted(spares, machine))
            return g_ptr_array_steal_index(spares->ready, i);
    }
    return NULL;
}

static bool find_missing(const Spares *spares, Machine *machine)
{
    for (guint i = spares->wanted->len; i-- > 0;) {
        *machine = g_array_index(spares->wanted, Machine, i);
        if (count_ready(spares, machine) < count_wanted(spares, machine))
            return true;
    }
    return false;
}

static void wait_for_lull(Spares *spares)
{
    gint64 deadline = g_get_monotonic_time() + MAX_WAIT_FOR_LULL;
    for (gint64 now; !spares->closed && (now = g_get_monotonic_time()) < deadline &&
                     (spares->busy || now < spares->last_busy + LULL);)
        g_cond_wait_until(&spares->changed, &spares->lock, now + LULL);
}

static void launch(Spares *spares, const Machine *machine)
{
    g_autoptr(GError) error = NULL;
    g_mutex_unlock(&spares->lock);
    Vm *vm = vm_launch(spares->hypervisor, machine, &error);
    error_log(&error, "starting a spare VM");
    g_mutex_lock(&spares->lock);

    if (vm)
        g_ptr_array_add(spares->ready, vm);
    else if (!spares->closed)
        g_cond_wait_until(&spares->changed, &spares->lock, g_get_monotonic_time() + RETRY_DELAY);
}

static gpointer refill(gpointer data)
{
    Spares *spares = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares->lock);
    for (;;) {
        wait_for_lull(spares);
        Machine machine;
        Vm *surplus = take_surplus(spares);
        if (surplus) {
            g_mutex_unlock(&spares->lock);
            vm_destroy(surplus);
            g_mutex_lock(&spares->lock);
        } else if (spares->closed) {
            return NULL;
        } else if (find_missing(spares, &machine)) {
            launch(spares, &machine);
        } else {
            g_cond_wait(&spares->changed, &spares->lock);
        }
    }
}

Spares *spares_new(Hypervisor *hypervisor, guint size)
{
    Spares *spares = g_new(Spares, 1);
    *spares = (Spares){ .hypervisor = hypervisor,
                        .size = size,
                        .wanted = g_array_new(FALSE, FALSE, sizeof(Machine)),
                        .ready = g_ptr_array_new() };
    spares->thread = g_thread_new("spares", refill, spares);
    return spares;
}

void spares_close(Spares *spares)
{
    g_mutex_lock(&spares->lock);
    spares->closed = true;
    g_cond_signal(&spares->changed);
    g_mutex_unlock(&spares->lock);
    g_thread_join(spares->thread);
}

void spares_expect(Spares *spares, const Machine *machine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares->lock);
    if (spares->wanted->len)
        g_array_remove_index(spares->wanted, 0);
    while (spares->wanted->len < spares->size)
        g_array_append_vals(spares->wanted, machine, 1);
    g_cond_signal(&spares->changed);
}

static Vm *take_ready(Spares *spares, const Machine *machine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares->lock);
    for (guint i = 0; i < spares->ready->len; i++)
        if (machine_equal(vm_machine(spares->ready->pdata[i]), machine))
            return g_ptr_array_steal_index(spares->ready, i);
    return NULL;
}

Vm *spares_take(Spares *spares, const Machine *machine, GError **error)
{
    Vm *vm;
    while ((vm = take_ready(spares, machine)) && !vm_answers(vm))
        vm_destroy(vm);
    spares_expect(spares, machine);
    return vm ? vm : vm_launch(spares->hypervisor, machine, error);
}

void spares_note_busy(Spares *spares, bool busy)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares->lock);
    spares->busy += busy ? 1 : -1;
    spares->last_busy = g_get_monotonic_time();
}

guint spares_ready(Spares *spares)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares->lock);
    return spares->ready->len;
}
