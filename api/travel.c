/* Whole snapshots as files, and in the bucket. */
#include "daemon/ops/travel.h"

#include "api/download.h"
#include "api/handlers.h"
#include "api/views.h"
#include "daemon/util/names.h"

bool handle_snapshot_save_full(Call *call, GError **error)
{
    Source file;
    bool saves = snapshot_save_full(call->service, call->caller, call->id, &file, error);
    if (saves)
        download_start(call, "application/zstd", file);
    return saves;
}

bool handle_snapshot_save_disk(Call *call, GError **error)
{
    Source image;
    bool saves = snapshot_save_disk(call->service, call->caller, call->id, &image, error);
    if (saves)
        download_start(call, "application/x-qemu-disk", image);
    return saves;
}

static bool reply_arrival(Call *call, Arrival *taken)
{
    g_autoptr(Arrival) arrival = taken;
    if (arrival)
        call->reply =
            json_pack("{s:o, s:o?, s:I}", "sandbox", view_sandbox(arrival->sandbox, call->caller),
                      "snapshot", arrival->snapshot ? view_snapshot(arrival->snapshot) : NULL,
                      "received_bytes", (json_int_t)arrival->received_bytes);
    return arrival != NULL;
}

bool replay_arrival(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    g_auto(GStrv) ids = g_strsplit(call->subject, " ", 2);
    g_autoptr(Arrival) arrival = g_new0(Arrival, 1);
    return (arrival->sandbox = db_sandbox_get(db, call->caller, ids[0], error)) &&
           (!ids[1] || (arrival->snapshot = db_snapshot_get(db, call->caller, ids[1], error))) &&
           reply_arrival(call, g_steal_pointer(&arrival));
}

static bool write_upload(void *loading, const void *data, size_t size, GError **error)
{
    return loading_write(loading, data, size, error);
}

bool begin_snapshot_load(Call *call, GError **error)
{
    ArrivalOptions options = { .starts = true };
    if (!query_text(call, "sandbox_id", &options.sandbox_id, error) ||
        !check_id(options.sandbox_id, "sandbox_id", "sbx_", error) ||
        !query_text(call, "name", &options.name, error) ||
        !short_name_check(options.name, "name", error) ||
        !query_boolean(call, "start", &options.starts, error) ||
        !query_boolean(call, "cold", &options.cold, error))
        return false;

    call->upload = (Sink){ loading_start(call->service, call->caller, options, error), write_upload,
                           (GDestroyNotify)loading_free };
    return call->upload.context != NULL;
}

bool handle_snapshot_load(Call *call, GError **error)
{
    return reply_arrival(call, loading_finish(call->upload.context, error));
}

bool handle_snapshot_push(Call *call, GError **error)
{
    uint64_t sent;
    bool verifies = false;
    g_autoptr(Snapshot) snapshot =
        body_boolean(call, "verify", &verifies, error) &&
                snapshot_push(call->service, call->caller, call->id, verifies, &sent, error)
            ? db_snapshot_get(service_db(call->service), call->caller, call->id, error)
            : NULL;
    if (snapshot)
        call->reply = json_pack("{s:o, s:I}", "snapshot", view_snapshot(snapshot), "sent_bytes",
                                (json_int_t)sent);
    return snapshot != NULL;
}

bool handle_bucket_pull(Call *call, GError **error)
{
    ArrivalOptions options = { .starts = true };
    return body_id(call, "sandbox_id", "sbx_", &options.sandbox_id, error) &&
           body_text(call, "name", SIZE_MAX, &options.name, error) &&
           short_name_check(options.name, "name", error) &&
           body_boolean(call, "start", &options.starts, error) &&
           body_boolean(call, "cold", &options.cold, error) &&
           reply_arrival(call, bucket_pull(call->service, call->caller, call->id, options, error));
}

static json_t *view_problem(const BucketEntry *entry)
{
    return json_pack("{s:s, s:o}", "id", entry->id, "problem",
                     view_text(entry->problem, strlen(entry->problem)));
}

static json_t *view_pushed(const BucketEntry *entry)
{
    const Description *d = entry->description;
    const Machine *machine = &d->machine;
    return json_pack(
        "{s:s, s:s, s:s, s:s, s:s?, s:s, s:I, s:O, s:s, s:I, s:i, s:i, s:i, s:s, s:s, s:s}", "id",
        d->id, "name", d->name, "sandbox_id", d->sandbox_id, "sandbox_name", d->sandbox_name,
        "parent_id", d->parent_id, "created_at", d->created_at, "sequence", (json_int_t)d->sequence,
        "labels", d->labels, "region", d->region, "sent_bytes", (json_int_t)entry->sent_bytes,
        "vcpus", machine->size.vcpus, "ram_mb", machine->size.ram_mb, "disk_gb",
        machine->size.disk_gb, "accelerator", machine->accelerator, "cpu_model", machine->cpu,
        "machine_type", machine->type);
}

bool handle_bucket_list(Call *call, GError **error)
{
    int64_t limit = 0;
    const char *cursor = NULL;
    g_autoptr(GPtrArray) entries =
        query_integer(call, "limit", 1, MAX_PAGE, &limit, error) &&
                query_text(call, "cursor", &cursor, error) &&
                check_id(cursor, "cursor", "snp_", error)
            ? bucket_list(call->service, call->caller, cursor, (guint)limit, error)
            : NULL;
    if (!entries)
        return false;

    json_t *views = json_array();
    json_t *unreadable = json_array();
    call->reply = json_pack("{s:o, s:o}", "snapshots", views, "unreadable", unreadable);
    if (limit)
        json_object_set_new(call->reply, "next_cursor",
                            entries->len >= limit
                                ? json_string(((BucketEntry *)entries->pdata[entries->len - 1])->id)
                                : json_null());

    g_ptr_array_sort(entries, bucket_entry_compare);
    for (guint i = entries->len; i-- > 0;) {
        const BucketEntry *entry = entries->pdata[i];
        if (entry->description)
            json_array_append_new(views, view_pushed(entry));
        else if (entry->problem)
            json_array_append_new(unreadable, view_problem(entry));
    }
    return true;
}

bool handle_bucket_remove(Call *call, GError **error)
{
    return bucket_remove(call->service, call->caller, call->id, error);
}

bool handle_bucket_recover(Call *call, GError **error)
{
    const char *region = NULL;
    g_autoptr(Salvage) salvage = body_text(call, "region", SIZE_MAX, &region, error)
                                     ? bucket_recover(call->service, call->caller, region, error)
                                     : NULL;
    if (!salvage)
        return false;

    json_t *sandboxes = json_array();
    for (guint i = 0; i < salvage->sandbox_ids->len; i++) {
        g_autoptr(Sandbox) sandbox = db_sandbox_get(service_db(call->service), call->caller,
                                                    salvage->sandbox_ids->pdata[i], NULL);
        if (sandbox)
            json_array_append_new(sandboxes, view_sandbox(sandbox, call->caller));
    }

    json_t *left = json_array();
    for (guint i = 0; i < salvage->entries->len; i++)
        if (((BucketEntry *)salvage->entries->pdata[i])->problem)
            json_array_append_new(left, view_problem(salvage->entries->pdata[i]));
    call->reply = json_pack("{s:o, s:I, s:o, s:I}", "sandboxes", sandboxes, "recovered",
                            (json_int_t)(salvage->entries->len - json_array_size(left)), "left",
                            left, "received_bytes", (json_int_t)salvage->received_bytes);
    return true;
}
