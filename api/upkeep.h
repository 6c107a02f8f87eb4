/* The fields that say what the daemon does unasked: a sandbox's policy and a snapshot's tags. */
#pragma once

#include "api/call.h"

bool body_policy(const Call *call, PolicyChange *change, GError **error);

/* The caller clears the tags, also after a failure. */
bool body_tags(const Call *call, TagsChange *change, GError **error);

/* Every `label=KEY=VALUE`, as new text of a JSON object; untouched if there is none. */
bool query_labels(const Call *call, char **labels, GError **error);

void view_add_policy(json_t *view, const Policy *policy);
void view_add_tags(json_t *view, const Tags *tags);
