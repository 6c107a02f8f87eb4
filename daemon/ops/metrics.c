#include "daemon/ops/metrics.h"

#include "daemon/ops/internal.h"
#include "daemon/util/files.h"

static const double bounds_s[] = { 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                   0.25,  0.5,    1,     2.5,  10,    60 };

typedef struct {
    uint64_t within[G_N_ELEMENTS(bounds_s)];
    uint64_t count;
    GTimeSpan sum;
} Histogram;

static struct {
    GMutex lock;
    GTree *outcomes;  /* labels -> uint64_t */
    GTree *durations; /* labels -> Histogram */
    Histogram pauses;
} counts;

static void observe(Histogram *histogram, GTimeSpan time)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
        histogram->within[i] += (double)time <= bounds_s[i] * G_USEC_PER_SEC;
    histogram->count++;
    histogram->sum += time;
}

static gpointer series(GTree **all, const char *labels, size_t size)
{
    if (!*all)
        *all = g_tree_new((GCompareFunc)strcmp);
    if (!g_tree_lookup(*all, labels))
        g_tree_insert(*all, g_strdup(labels), g_malloc0(size));
    return g_tree_lookup(*all, labels);
}

void metrics_count(const char *action, const char *outcome, GTimeSpan duration)
{
    g_autofree char *labels = g_strdup_printf("action=\"%s\"", action);
    g_autofree char *with_outcome = g_strdup_printf("%s,outcome=\"%s\"", labels, outcome);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&counts.lock);
    ++*(uint64_t *)series(&counts.outcomes, with_outcome, sizeof(uint64_t));
    observe(series(&counts.durations, labels, sizeof(Histogram)), duration);
}

void metrics_count_pause(GTimeSpan pause)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&counts.lock);
    observe(&counts.pauses, pause);
}

/* The page, and the metric that is being written. */
typedef struct {
    GString *text;
    const char *name;
} Sheet;

static void begin_metric(Sheet *sheet, const char *name, const char *type, const char *help)
{
    sheet->name = name;
    g_string_append_printf(sheet->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_sample(Sheet *sheet, const char *suffix, const char *labels, double value)
{
    g_string_append_printf(sheet->text, "%s%s%s%s%s %.15g\n", sheet->name, suffix,
                           *labels ? "{" : "", labels, *labels ? "}" : "", value);
}

static void add_gauge(Sheet *sheet, const char *name, const char *help, uint64_t value)
{
    begin_metric(sheet, name, "gauge", help);
    add_sample(sheet, "", "", (double)value);
}

static gboolean add_counter(gpointer labels, gpointer count, gpointer sheet)
{
    add_sample(sheet, "", labels, (double)*(uint64_t *)count);
    return FALSE;
}

static gboolean add_histogram(gpointer key, gpointer value, gpointer sheet)
{
    const char *labels = key;
    const Histogram *histogram = value;
    for (size_t i = 0; i <= G_N_ELEMENTS(bounds_s); i++) {
        bool bounded = i < G_N_ELEMENTS(bounds_s);
        g_autofree char *bound = bounded ? g_strdup_printf("%g", bounds_s[i]) : g_strdup("+Inf");
        g_autofree char *bucket =
            g_strdup_printf("%s%sle=\"%s\"", labels, *labels ? "," : "", bound);
        add_sample(sheet, "_bucket", bucket,
                   (double)(bounded ? histogram->within[i] : histogram->count));
    }
    add_sample(sheet, "_sum", labels, (double)histogram->sum / G_USEC_PER_SEC);
    add_sample(sheet, "_count", labels, (double)histogram->count);
    return FALSE;
}

static void add_counts(Sheet *sheet)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&counts.lock);
    begin_metric(sheet, "cairn_snapshot_pause_seconds", "histogram",
                 "How long snapshots paused their guests.");
    add_histogram("", &counts.pauses, sheet);
    if (!counts.outcomes)
        return;

    begin_metric(sheet, "cairn_operations_total", "counter", "Calls, and the daemon's own work.");
    g_tree_foreach(counts.outcomes, add_counter, sheet);
    begin_metric(sheet, "cairn_operation_duration_seconds", "histogram", "How long they took.");
    g_tree_foreach(counts.durations, add_histogram, sheet);
}

static bool add_records(Sheet *sheet, Db *db, GError **error)
{
    int64_t count;
    begin_metric(sheet, "cairn_sandboxes", "gauge", "Sandboxes, by status.");
    for (Status status = 0; status < STATUS_COUNT; status++) {
        g_autofree char *labels = g_strdup_printf("status=\"%s\"", status_name(status));
        if (!db_sandbox_count(db, status, &count, error))
            return false;
        if (status != STATUS_DELETED)
            add_sample(sheet, "", labels, (double)count);
    }

    int64_t damaged;
    if (!db_snapshot_count(db, false, &count, error) ||
        !db_snapshot_count(db, true, &damaged, error))
        return false;
    add_gauge(sheet, "cairn_snapshots", "Snapshots.", count);
    add_gauge(sheet, "cairn_damaged_snapshots", "Snapshots that cannot be restored.", damaged);
    return true;
}

static uint64_t guest_memory(Service *service)
{
    uint64_t bytes = 0;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, service->seats);
    for (Seat *seat; g_hash_table_iter_next(&iter, NULL, (gpointer *)&seat);)
        bytes += seat->private_bytes;
    return bytes;
}

static void add_host(Sheet *sheet, Service *service)
{
    Health health = service_health(service);
    g_auto(GStrv) descriptors = directory_list("/proc/self/fd", NULL);
    add_gauge(sheet, "cairn_hypervisor_up", "Whether libvirt answers.", health.hypervisor_answers);
    add_gauge(sheet, "cairn_spares_ready", "Paused domains that are ready.", health.spares_ready);
    add_gauge(sheet, "cairn_guest_memory_bytes", "Memory that running sandboxes do not share.",
              guest_memory(service));
    add_gauge(sheet, "cairn_disk_free_bytes", "Free space on the state directory's disk.",
              filesystem_free_bytes(service->config->state_dir));
    add_gauge(sheet, "process_resident_memory_bytes", "The daemon's memory.",
              proc_read_bytes("/proc/self/status", "\nVmRSS:"));
    add_gauge(sheet, "process_open_fds", "The daemon's descriptors.",
              descriptors ? g_strv_length(descriptors) : 0);
}

char *metrics_render(Service *service, GError **error)
{
    Sheet sheet = { .text = g_string_new(NULL) };
    add_counts(&sheet);
    add_host(&sheet, service);
    return g_string_free(sheet.text, !add_records(&sheet, service->db, error));
}
