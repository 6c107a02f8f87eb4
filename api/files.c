/* The files of a running sandbox or a snapshot. The agent does the work, so the host reads
 * no filesystem. */
#include "api/download.h"
#include "api/handlers.h"
#include "api/views.h"
#include "daemon/archive/entries.h"
#include "daemon/ops/inside.h"
#include "daemon/util/names.h"
#include "db/requests.h"

static Transfer *start(const Call *call, SubjectKind kind, Program program, const char *option,
                       GError **error)
{
    const char *path = "";
    if (!query_text(call, "path", &path, error) || !path_check(path, error))
        return NULL;

    /* An absolute path works even if the session's directory is gone. */
    Command command = { .program = program,
                        .directory = g_path_is_absolute(path) ? "/" : NULL,
                        .arguments = (char *[]){ (char *)path, (char *)option, NULL } };
    g_autofree char *subject = g_strdup_printf("path '%s'", path);
    if (kind == SUBJECT_SNAPSHOT)
        return snapshot_run(call->service, call->caller, call->id, &command, subject, error);
    return transfer_new(sandbox_run(call->service, call->caller, call->id, &command, error),
                        subject);
}

static Transfer *start_with_flag(const Call *call, SubjectKind kind, Program program,
                                 const char *flag, GError **error)
{
    bool set = false;
    return query_boolean(call, flag, &set, error)
               ? start(call, kind, program, set ? flag : "", error)
               : NULL;
}

/* `*view` is NULL after the last. */
static bool read_entry(Transfer *transfer, json_t **view, GError **error)
{
    Source guest = transfer_source(transfer);
    Entry entry;
    bool read = entry_read(&guest, &entry, error);
    *view =
        read && entry.header.name_size ? view_entry(&entry.header, entry.name, entry.target) : NULL;
    return read;
}

static bool reply_entry(Call *call, Transfer *transfer, GError **error)
{
    return transfer && read_entry(transfer, &call->reply, error) &&
           transfer_finish(transfer, error) &&
           (call->reply || fail(error, ERROR_NODE, "the guest's answer is empty"));
}

/* Afterwards, since making one of these changes twice is harmless and never making it is not. */
static bool note_done(const Call *call, GError **error)
{
    return db_request_note(service_db(call->service), call->caller, call->id, error);
}

static bool read_file(Call *call, SubjectKind kind, GError **error)
{
    g_autoptr(Transfer) transfer = start(call, kind, PROGRAM_READ_FILE, "", error);
    if (!transfer || !transfer_await(transfer, error))
        return false;

    download_start(call, "application/octet-stream", transfer_source(g_steal_pointer(&transfer)));
    return true;
}

bool handle_file_read(Call *call, GError **error)
{
    return read_file(call, SUBJECT_SANDBOX, error);
}

bool handle_snapshot_file_read(Call *call, GError **error)
{
    return read_file(call, SUBJECT_SNAPSHOT, error);
}

bool begin_file_write(Call *call, GError **error)
{
    const char *mode = NULL;
    if (!query_text(call, "mode", &mode, error))
        return false;
    if (mode && !g_ascii_string_to_unsigned(mode, 8, 0, 07777, NULL, NULL))
        return fail(error, ERROR_INVALID_REQUEST, "mode must be octal, such as 644");

    call->upload =
        transfer_sink(start(call, SUBJECT_SANDBOX, PROGRAM_WRITE_FILE, mode ? mode : "", error));
    return call->upload.context != NULL;
}

bool handle_file_write(Call *call, GError **error)
{
    return reply_entry(call, call->upload.context, error) && note_done(call, error);
}

static bool stat_file(Call *call, SubjectKind kind, GError **error)
{
    g_autoptr(Transfer) transfer = start_with_flag(call, kind, PROGRAM_STAT, "follow", error);
    return reply_entry(call, transfer, error);
}

bool handle_file_stat(Call *call, GError **error)
{
    return stat_file(call, SUBJECT_SANDBOX, error);
}

bool handle_snapshot_file_stat(Call *call, GError **error)
{
    return stat_file(call, SUBJECT_SNAPSHOT, error);
}

bool handle_directory_make(Call *call, GError **error)
{
    g_autoptr(Transfer) transfer = start(call, SUBJECT_SANDBOX, PROGRAM_MAKE_DIRECTORY, "", error);
    return reply_entry(call, transfer, error) && note_done(call, error);
}

bool handle_file_remove(Call *call, GError **error)
{
    g_autoptr(Transfer) transfer =
        start_with_flag(call, SUBJECT_SANDBOX, PROGRAM_REMOVE, "recursive", error);
    return transfer && transfer_finish(transfer, error) && note_done(call, error);
}

typedef struct {
    Transfer *transfer; /* NULL once all is in `text` */
    GString *text;
    const char *separator;
} Listing;

static gssize read_listing(void *source, void *data, size_t size, GError **error)
{
    Listing *listing = source;

    while (listing->transfer && listing->text->len < size) {
        json_auto_t *view = NULL;
        if (!read_entry(listing->transfer, &view, error))
            return -1;
        g_autofree char *entry = json_dumps(view, JSON_COMPACT);
        if (view) {
            g_string_append_printf(listing->text, "%s%s", listing->separator, entry);
            listing->separator = ",";
        } else {
            g_string_append(listing->text, "]}");
            g_clear_pointer(&listing->transfer, transfer_free);
        }
    }

    return bytes_take(listing->text, data, size);
}

static void listing_free(gpointer source)
{
    g_autofree Listing *listing = source;
    g_clear_pointer(&listing->transfer, transfer_free);
    g_string_free(listing->text, TRUE);
}

static bool list_directory(Call *call, SubjectKind kind, GError **error)
{
    g_autoptr(Transfer) transfer = start(call, kind, PROGRAM_LIST, "", error);
    if (!transfer || !transfer_await(transfer, error))
        return false;

    Listing listing = { g_steal_pointer(&transfer), g_string_new("{\"entries\":["), "" };
    download_start(call, "application/json",
                   (Source){ g_memdup2(&listing, sizeof listing), read_listing, listing_free });
    return true;
}

bool handle_directory_list(Call *call, GError **error)
{
    return list_directory(call, SUBJECT_SANDBOX, error);
}

bool handle_snapshot_directory_list(Call *call, GError **error)
{
    return list_directory(call, SUBJECT_SNAPSHOT, error);
}
