/* Records as the API shows them. Each gives a new reference. */
#pragma once

#include "api/call.h"

json_t *view_creator(const char *member_id, const char *email);
void view_add_session(json_t *view, const Session *session, const Caller *caller);
json_t *view_sandbox(const Sandbox *sandbox, const Caller *caller);
json_t *view_snapshot(const Snapshot *snapshot);
json_t *view_entry(const FileEntry *entry, const char *name, const char *target);
json_t *view_time(int64_t seconds);
json_t *view_exit(const ExitMessage *exit, bool timed_out);

/* Any bytes as a JSON string, with U+FFFD for those that are not UTF-8. */
json_t *view_text(const char *bytes, size_t size);

/* The bytes in base64, or NULL if they are UTF-8. */
json_t *view_unless_text(const char *bytes);

json_t *view_error(const GError *error);

/* A full page may be followed by more, which its last record's `sequence` leads to. */
void view_add_cursor(json_t *reply, Page page, guint count, int64_t sequence);
