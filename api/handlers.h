/* The handlers that routes.c lists. */
#pragma once

#include "api/call.h"

bool handle_status(Call *call, GError **error);
bool handle_whoami(Call *call, GError **error);
bool handle_preflight(Call *call, GError **error);

bool handle_sandbox_list(Call *call, GError **error);
bool handle_sandbox_create(Call *call, GError **error);
bool handle_sandbox_get(Call *call, GError **error);
bool replay_sandbox(Call *call, GError **error);
bool handle_sandbox_patch(Call *call, GError **error);
bool handle_sandbox_stop(Call *call, GError **error);
bool handle_sandbox_start(Call *call, GError **error);
bool handle_sandbox_delete(Call *call, GError **error);
bool handle_fork(Call *call, GError **error);
bool handle_forks(Call *call, GError **error);
bool replay_forks(Call *call, GError **error);

bool handle_exec(Call *call, GError **error);
bool handle_prune(Call *call, GError **error);
bool handle_attach(Call *call, GError **error);
bool handle_forward(Call *call, GError **error);
bool handle_ticket_create(Call *call, GError **error);
bool handle_snapshot_ticket(Call *call, GError **error);

bool handle_console_file(Call *call, GError **error);
bool handle_console_redirect(Call *call, GError **error);
bool handle_console_ticket(Call *call, GError **error);
bool handle_sign_in(Call *call, GError **error);
bool handle_sign_out(Call *call, GError **error);

bool handle_file_read(Call *call, GError **error);
bool begin_file_write(Call *call, GError **error);
bool handle_file_write(Call *call, GError **error);
bool handle_file_stat(Call *call, GError **error);
bool handle_file_remove(Call *call, GError **error);
bool handle_directory_list(Call *call, GError **error);
bool handle_directory_make(Call *call, GError **error);

bool handle_snapshot_file_read(Call *call, GError **error);
bool handle_snapshot_file_stat(Call *call, GError **error);
bool handle_snapshot_directory_list(Call *call, GError **error);
bool handle_snapshot_file_restore(Call *call, GError **error);
bool handle_snapshot_diff(Call *call, GError **error);

bool handle_sandbox_export(Call *call, GError **error);
bool handle_snapshot_export(Call *call, GError **error);
bool begin_import(Call *call, GError **error);
bool handle_import(Call *call, GError **error);

bool handle_snapshot_list(Call *call, GError **error);
bool handle_snapshot_create(Call *call, GError **error);
bool handle_snapshot_get(Call *call, GError **error);
bool handle_snapshot_patch(Call *call, GError **error);
bool replay_snapshot(Call *call, GError **error);
bool handle_snapshot_restore(Call *call, GError **error);
bool replay_snapshot_restore(Call *call, GError **error);
bool handle_snapshot_delete(Call *call, GError **error);

bool handle_image_list(Call *call, GError **error);
bool handle_image_get(Call *call, GError **error);
bool replay_image(Call *call, GError **error);
bool handle_image_delete(Call *call, GError **error);
bool begin_image_import(Call *call, GError **error);
bool handle_image_import(Call *call, GError **error);
bool handle_image_pull(Call *call, GError **error);
bool handle_image_build(Call *call, GError **error);
bool handle_image_commit(Call *call, GError **error);

bool handle_snapshot_save_full(Call *call, GError **error);
bool handle_snapshot_save_disk(Call *call, GError **error);
bool begin_snapshot_load(Call *call, GError **error);
bool handle_snapshot_load(Call *call, GError **error);
bool replay_arrival(Call *call, GError **error);
bool handle_snapshot_push(Call *call, GError **error);
bool handle_bucket_list(Call *call, GError **error);
bool handle_bucket_pull(Call *call, GError **error);
bool handle_bucket_remove(Call *call, GError **error);
bool handle_bucket_recover(Call *call, GError **error);

bool handle_key_list(Call *call, GError **error);
bool handle_key_create(Call *call, GError **error);
bool handle_key_revoke(Call *call, GError **error);
bool handle_audit(Call *call, GError **error);
bool handle_events(Call *call, GError **error);
bool handle_usage(Call *call, GError **error);
bool handle_verify(Call *call, GError **error);
bool handle_backup(Call *call, GError **error);
bool handle_metrics(Call *call, GError **error);

bool replay_nothing(Call *call, GError **error);
bool replay_lost(Call *call, GError **error);
