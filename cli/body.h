/* From the command line to a request's body. Each sets a field, unless there is nothing to set it
 * to. A value of the wrong form is ERROR_BAD_REQUEST. */
#pragma once

#include "cli/invocation.h"

bool body_set_text(json_t *body, const char *field, const char *text, GError **error);
bool body_set_words(json_t *body, const char *field, const GPtrArray *words, guint first,
                    GError **error);

/* These name the field after the option: --ram-mb sets ram_mb. */
bool body_set_option(json_t *body, const Invocation *call, OptionId option, GError **error);
bool body_set_number(json_t *body, const Invocation *call, OptionId option, GError **error);

/* Sets true for the flag `on`, and false for `off`. */
bool body_set_switch(json_t *body, const char *field, const Invocation *call, OptionId on,
                     OptionId off, GError **error);

/* Sets expires_at from --expires; null for "never". */
bool body_set_expiry(json_t *body, const Invocation *call, GError **error);

/* Sets cwd and env. */
bool body_set_session(json_t *body, const Invocation *call, GError **error);

/* Sets the session, and argv from the operands that are the guest's. */
bool body_set_command(json_t *body, const Invocation *call, GError **error);
