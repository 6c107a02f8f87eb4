/* What the daemon does to a sandbox unasked: its retention rule, schedule and idle stop. */
#pragma once

#include "cli/invocation.h"

/* Sets what the options name. The rest of the rule of `sandbox`, which may be NULL, stays. */
bool body_set_policy(json_t *body, const Invocation *call, const json_t *sandbox, GError **error);

/* In the words of the options; "" if there is none. */
char *policy_describe(const json_t *sandbox);
