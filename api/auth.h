#pragma once

#include "api/call.h"

/* Sets the call's caller, unless its route is public. */
bool auth_identify(Call *call, GError **error);

/* Checks that the caller's key may use the route. */
bool auth_permit(const Call *call, GError **error);

/* For a field of a sandbox's route that would reach its snapshots. */
bool auth_may_touch_snapshots(const Caller *caller, const char *field, GError **error);

bool auth_is_read_only(const Caller *caller);
