/* A snapshot, or its disk, as one file. */
#include "daemon/ops/pair.h"
#include "daemon/ops/passage.h"
#include "daemon/parcel/file.h"
#include "daemon/parcel/qcow2.h"

/* Of a workspace, at once. Each holds some blobs in memory for as long as its client takes. */
#define MAX_TRANSFERS 4

typedef struct {
    Service *service;
    char *workspace_id;
} Berth;

static Berth *berth_take(Service *service, const Caller *caller, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    guint others = 0;
    for (const GSList *item = service->file_transfers; item; item = item->next)
        others += g_str_equal(item->data, caller->workspace_id);
    if (others == MAX_TRANSFERS) {
        fail(error, ERROR_CONCURRENCY_LIMIT, "a workspace saves or loads at most %d files at once",
             MAX_TRANSFERS);
        return NULL;
    }

    Berth berth = { service, g_strdup(caller->workspace_id) };
    service->file_transfers = g_slist_prepend(service->file_transfers, berth.workspace_id);
    return g_memdup2(&berth, sizeof berth);
}

static void berth_leave(Berth *berth)
{
    Service *service = berth->service;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->lock);
    service->file_transfers = g_slist_remove(service->file_transfers, berth->workspace_id);
    g_free(berth->workspace_id);
    g_free(berth);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Berth, berth_leave)

typedef struct {
    Berth *berth;
    Source file;
} Saving;

static gssize saving_read(void *context, void *data, size_t size, GError **error)
{
    const Source *file = &((Saving *)context)->file;
    return file->read(file->context, data, size, error);
}

static void saving_free(void *context)
{
    g_autofree Saving *saving = context;
    saving->file.free(saving->file.context);
    berth_leave(saving->berth);
}

static void keep_berth(Source *file, Berth *berth)
{
    *file =
        (Source){ g_memdup2(&(Saving){ berth, *file }, sizeof(Saving)), saving_read, saving_free };
}

bool snapshot_save_full(Service *service, const Caller *caller, const char *id, Source *file,
                        GError **error)
{
    g_autoptr(Berth) berth = berth_take(service, caller, error);
    g_autoptr(Departure) departure = berth ? departure_open(service, caller, id, error) : NULL;

    /* Checked first, while an error can still be the reply. */
    if (!departure || !checkpoint_verify(departure->checkpoint, error) ||
        !file_save(departure->checkpoint, &departure->description, file, error))
        return false;
    keep_berth(file, g_steal_pointer(&berth));
    return true;
}

/* A guest that had hung, or that this host cannot resume, has only what it had flushed. */
static Checkpoint *settled_disk(Service *service, const Caller *caller, const char *id,
                                GError **error)
{
    GError *failure = NULL;
    g_autoptr(Pair) fork = pair_open_half(service, caller, id, &failure);
    if (!error_forgive(failure, ERROR_INVALID_STATE, error))
        return NULL;
    if (fork)
        return vm_capture(inspection_vm(fork->forks[SIDE_BEFORE]), CAPTURE_AND_STAY_PAUSED,
                          &(CaptureCost){ 0 }, error);

    g_autoptr(Departure) departure = departure_open(service, caller, id, error);
    return departure && checkpoint_verify(departure->checkpoint, error)
               ? checkpoint_ref(departure->checkpoint)
               : NULL;
}

bool snapshot_save_disk(Service *service, const Caller *caller, const char *id, Source *image,
                        GError **error)
{
    g_autoptr(Berth) berth = berth_take(service, caller, error);
    g_autoptr(Checkpoint) disk = berth ? settled_disk(service, caller, id, error) : NULL;
    if (!disk || !qcow2_save(disk, image, error))
        return false;
    keep_berth(image, g_steal_pointer(&berth));
    return true;
}

struct Loading {
    Berth *berth;
    const Caller *caller;
    ArrivalOptions options;
    Loader *loader;
    uint64_t received_bytes;
};

static bool admit(void *context, const Description *description, GError **error)
{
    const Loading *loading = context;
    return arrival_check(loading->berth->service, loading->caller, description, &loading->options,
                         error);
}

Loading *loading_start(Service *service, const Caller *caller, ArrivalOptions options,
                       GError **error)
{
    Berth *berth =
        arrival_check_options(&options, error) ? berth_take(service, caller, error) : NULL;
    if (!berth)
        return NULL;

    Loading *loading = g_new(Loading, 1);
    *loading = (Loading){ berth, caller, options,
                          loader_new(service->store, !options.cold, admit, loading) };
    return loading;
}

bool loading_write(Loading *loading, const void *data, size_t size, GError **error)
{
    loading->received_bytes += size;
    return loader_write(loading->loader, data, size, error);
}

Arrival *loading_finish(Loading *loading, GError **error)
{
    Cargo cargo = { NULL };
    g_autoptr(Checkpoint) checkpoint = cargo.checkpoint =
        loader_finish(loading->loader, &cargo.description, &cargo.added_bytes, error);
    Arrival *arrival = checkpoint ? arrive(loading->berth->service, loading->caller, &cargo,
                                           &loading->options, error)
                                  : NULL;
    if (arrival)
        arrival->received_bytes = loading->received_bytes;
    return arrival;
}

void loading_free(Loading *loading)
{
    loader_free(loading->loader);
    berth_leave(loading->berth);
    g_free(loading);
}
