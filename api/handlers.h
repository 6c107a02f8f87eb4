/* The handlers that routes.c lists. */
#pragma once

#include "api/call.h"

bool handle_status(Call *call, GError **error);
bool handle_whoami(Call *call, GError **error);

bool handle_sandbox_list(Call *call, GError **error);
bool handle_sandbox_create(Call *call, GError **error);
bool handle_sandbox_get(Call *call, GError **error);
bool handle_sandbox_patch(Call *call, GError **error);
bool handle_sandbox_stop(Call *call, GError **error);
bool handle_sandbox_start(Call *call, GError **error);
bool handle_sandbox_delete(Call *call, GError **error);
bool handle_fork(Call *call, GError **error);
bool handle_forks(Call *call, GError **error);
bool replay_forks(Call *call, GError **error);

bool handle_exec(Call *call, GError **error);
bool replay_exec(Call *call, GError **error);

bool handle_snapshot_list(Call *call, GError **error);
bool handle_snapshot_create(Call *call, GError **error);
bool handle_snapshot_get(Call *call, GError **error);
bool handle_snapshot_restore(Call *call, GError **error);
bool replay_snapshot_restore(Call *call, GError **error);
bool handle_snapshot_delete(Call *call, GError **error);
bool replay_nothing(Call *call, GError **error);
