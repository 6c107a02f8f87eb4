#pragma once

#include <glib.h>

/* Takes `base` and gives it back with the KEY=VALUE entries of `overlay`, which may be NULL, laid
 * over it. Each key appears once, where it first did. */
GStrv environment_overlay(GStrv base, char *const *overlay);
