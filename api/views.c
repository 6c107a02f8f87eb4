#include "api/views.h"

#include "api/auth.h"
#include "api/upkeep.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Of the year 9999. */
#define LAST_SECOND INT64_C(253402300799)

json_t *view_text(const char *bytes, size_t size)
{
    /* g_utf8_make_valid would also replace NUL, which JSON can carry. */
    g_autoptr(GString) text = g_string_sized_new(size);
    for (const char *end = bytes + size, *invalid; bytes < end; bytes = invalid + 1) {
        g_utf8_validate_len(bytes, (gsize)(end - bytes), &invalid);
        g_string_append_len(text, bytes, invalid - bytes);
        if (invalid < end)
            g_string_append_unichar(text, *invalid ? 0xfffd : 0);
    }
    return json_stringn_nocheck(text->str, text->len);
}

json_t *view_error(const GError *error)
{
    return json_pack("{s:{s:s, s:o}}", "error", "code", error_name(error), "message",
                     view_text(error->message, strlen(error->message)));
}

json_t *view_creator(const char *member_id, const char *email)
{
    return json_pack("{s:s, s:s}", "member_id", member_id, "email", email);
}

void view_add_session(json_t *view, const Session *session, const Caller *caller)
{
    if (auth_is_read_only(caller))
        return;

    json_object_set_new(view, "cwd", json_string(session->directory));
    json_object_set_new(view, "env", environment_to_json(session->environment));
}

json_t *view_sandbox(const Sandbox *sandbox, const Caller *caller)
{
    json_t *view = json_pack(
        "{s:s, s:s, s:s, s:o?, s:i, s:i, s:i, s:s, s:s, s:s, s:s, s:o?, s:n, s:s?, s:s?, s:s, s:s, "
        "s:s?, s:o}",
        "id", sandbox->id, "name", sandbox->name, "status", status_name(sandbox->status),
        "status_reason",
        sandbox->reason ? view_text(sandbox->reason, strlen(sandbox->reason)) : NULL, "vcpus",
        sandbox->vcpus, "ram_mb", sandbox->ram_mb, "disk_gb", sandbox->disk_gb, "image_id",
        sandbox->image_id, "region", sandbox->region, "git_repo", sandbox->git_repo, "git_branch",
        sandbox->git_branch, "pr_number",
        sandbox->pr_number ? json_integer(sandbox->pr_number) : NULL, "max_cost_micros",
        "parent_sandbox_id", sandbox->parent_id, "head_snapshot_id", sandbox->head_snapshot_id,
        "created_at", sandbox->created_at, "updated_at", sandbox->updated_at, "deleted_at",
        sandbox->deleted_at, "created_by", view_creator(sandbox->member_id, sandbox->email));
    json_object_set_new(view, "network", json_string(sandbox->networked ? "outbound" : "none"));
    view_add_policy(view, &sandbox->policy);
    view_add_session(view, &sandbox->session, caller);
    return view;
}

json_t *view_snapshot(const Snapshot *snapshot)
{
    json_t *view = json_pack(
        "{s:s, s:s, s:s, s:s, s:b, s:s?, s:I, s:f, s:o, s:s, s:s, s:s?}", "id", snapshot->id,
        "sandbox_id", snapshot->sandbox_id, "sandbox_name", snapshot->sandbox_name, "name",
        snapshot->name, "include_ram", true, "parent_id", snapshot->parent_id, "size_bytes",
        (json_int_t)snapshot->size_bytes, "pause_ms", (double)snapshot->pause_us / 1000,
        "created_by", view_creator(snapshot->member_id, snapshot->email), "created_at",
        snapshot->created_at, "origin", snapshot->origin, "damage", snapshot->damage);
    view_add_tags(view, &snapshot->tags);
    json_object_set_new(view, "bucket",
                        snapshot->push_state
                            ? json_pack("{s:s, s:s, s:s?}", "id", snapshot->original_id, "state",
                                        snapshot->push_state, "error", snapshot->push_error)
                            : json_null());
    return view;
}

json_t *view_time(int64_t seconds)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(CLAMP(seconds, 0, LAST_SECOND));
    g_autofree char *text = g_date_time_format_iso8601(time);
    return json_string(text);
}

json_t *view_unless_text(const char *bytes)
{
    if (g_utf8_validate(bytes, -1, NULL))
        return NULL;
    g_autofree char *base64 = g_base64_encode((const guchar *)bytes, strlen(bytes));
    return json_string(base64);
}

json_t *view_entry(const FileEntry *entry, const char *name, const char *target)
{
    const char *type = S_ISREG(entry->mode)   ? "file"
                       : S_ISDIR(entry->mode) ? "directory"
                       : S_ISLNK(entry->mode) ? "symlink"
                                              : "other";

    return json_pack("{s:o, s:o*, s:s, s:I, s:o, s:o, s:o*, s:o*}", "name",
                     view_text(name, entry->name_size), "name_base64", view_unless_text(name),
                     "type", type, "size", (json_int_t)MIN(entry->size, INT64_MAX), "mode",
                     json_sprintf("%03o", entry->mode & ALLPERMS), "modified_at",
                     view_time(entry->modified), "target",
                     S_ISLNK(entry->mode) ? view_text(target, entry->target_size) : NULL,
                     "target_base64", view_unless_text(target));
}

json_t *view_exit(const ExitMessage *exit, bool timed_out)
{
    int signal = timed_out ? SIGKILL : WIFSIGNALED(exit->status) ? WTERMSIG(exit->status) : 0;
    json_t *view = json_pack("{s:i}", "exit_code", signal ? -1 : WEXITSTATUS(exit->status));
    if (signal)
        json_object_set_new(view, "signal",
                            sigabbrev_np(signal) ? json_string(sigabbrev_np(signal))
                                                 : json_sprintf("%d", signal));
    if (timed_out)
        json_object_set_new(view, "timed_out", json_true());
    if (exit->oom_killed)
        json_object_set_new(view, "oom_killed", json_true());
    return view;
}

void view_add_cursor(json_t *reply, Page page, guint count, int64_t sequence)
{
    if (page.limit)
        json_object_set_new(reply, "next_cursor",
                            count == page.limit ? json_sprintf("%" PRId64, sequence) : json_null());
}
