/* What the command keeps for its user, in ~/.local/state/cairn. Which host directory goes with a
 * sandbox or an archive is known from here alone, since a guest or an archive may lie. */
#pragma once

#include "daemon/util/error.h"

/* The path of `name` in the private directory `kind`, which is made if need be. */
char *state_path(const char *kind, const char *name, GError **error);

/* The record holds while the descriptor is open. Gives -1 if the sandbox has one already. */
int state_claim_mount(const char *sandbox_id, const char *directory, GError **error);
void state_release_mount(const char *sandbox_id, int claim);

/* NULL if this user has nothing mounted there. */
char *state_find_mount(const char *sandbox_id);

/* An archive, given as an open file, is known by the digest of all of it. */
bool state_note_saved(int archive, const char *directory, GError **error);
bool state_was_saved(int archive, const char *directory);
