/* Runs a command in a throwaway fork, and removes from the sandbox what it did not read there. */
#include "daemon/archive/entries.h"
#include "daemon/ops/internal.h"
#include "daemon/vm/exec.h"
#include "daemon/vm/transfer.h"

#define QUOTED_OUTPUT_BYTES 2000

static Transfer *start_in_fork(const Inspection *fork, Program program, char **arguments,
                               GError **error)
{
    Command command = { .program = program, .arguments = arguments };
    return transfer_new(run_in_session(inspection_channel(fork),
                                       &inspection_subject(fork)->sandbox->session, &command,
                                       error),
                        "directory");
}

static bool run_watched(const Inspection *fork, const PruneOptions *options, GError **error)
{
    g_autoptr(Transfer) watch = start_in_fork(fork, PROGRAM_WATCH_READS, NULL, error);
    g_autoptr(Stream) stream =
        watch && transfer_finish(watch, error)
            ? run_in_session(inspection_channel(fork), &inspection_subject(fork)->sandbox->session,
                             options->command, error)
            : NULL;
    g_autoptr(ExecResult) result =
        stream ? exec_collect(stream, NULL, options->timeout_ms, error) : NULL;
    if (!result || (!result->timed_out && result->exit.status == 0))
        return result != NULL;

    const GString *output = result->err.bytes->len ? result->err.bytes : result->out.bytes;
    return fail(error, ERROR_INVALID_REQUEST, "the command %s, so nothing was pruned: %s",
                result->timed_out ? "passed timeout_ms" : "failed",
                output->str + output->len - MIN(output->len, QUOTED_OUTPUT_BYTES));
}

static bool send_entry(Transfer *remover, const Entry *entry, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    entry_append(bytes, entry->header, entry->name, "");
    return transfer_write(remover, bytes->str, bytes->len, error);
}

/* With no `remover`, only counts. */
static bool pass_on_unused(Transfer *lister, Transfer *remover, PruneResult *result, GError **error)
{
    Source files = transfer_source(lister);
    for (Entry entry; entry_read(&files, &entry, error);) {
        if (!entry.header.name_size)
            return true;
        if (++result->files > MAX_PRUNED_FILES)
            return fail(error, ERROR_TOO_LARGE, "directory has over %d files", MAX_PRUNED_FILES);
        if (entry.header.kind != ENTRY_DELETED)
            continue;
        result->pruned.files++;
        result->pruned.bytes += entry.header.size;
        if (remover && !send_entry(remover, &entry, error))
            return false;
    }
    return false;
}

static bool remove_unused(Transfer *lister, Transfer *remover, PruneResult *result, GError **error)
{
    Source answer = transfer_source(remover);
    return pass_on_unused(lister, remover, result, error) &&
           send_entry(remover, &(Entry){ .header.kind = ENTRY_COMMIT }, error) &&
           entry_read_bytes(&answer, &result->pruned, sizeof result->pruned, error);
}

bool sandbox_prune(Service *service, const Caller *caller, const char *id,
                   const PruneOptions *options, PruneResult *result, GError **error)
{
    /* Started first, so that a restore meanwhile breaks it and the verdict is not misapplied. */
    Command remove = { .program = PROGRAM_PRUNE, .directory = "/" };
    g_autoptr(Transfer) remover =
        transfer_new(sandbox_run(service, caller, id, &remove, error), "pruning");
    g_autoptr(Inspection) fork =
        remover ? inspection_open(service, caller, SUBJECT_SANDBOX, id, error) : NULL;
    if (!fork || !run_watched(fork, options, error))
        return false;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, options->directory);
    if (options->kept_names)
        g_strv_builder_addv(builder, (const char **)options->kept_names);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(Transfer) lister = start_in_fork(fork, PROGRAM_LIST_UNREAD, arguments, error);

    *result = (PruneResult){ 0 };
    return lister && (options->dry_run ? pass_on_unused(lister, NULL, result, error)
                                       : remove_unused(lister, remover, result, error));
}
