/* A helper program. It is out of reach of the terminal's signals, and dies with this one. */
#pragma once

#include "daemon/util/error.h"

typedef struct {
    GPid pid;   /* 0 if none runs */
    int report; /* reads each output that was given no descriptor */
} Child;

typedef struct {
    const char *const *arguments; /* the first is looked for on our PATH */
    const char *const *environment;
    int input;
    int output;       /* -1 to report it, and then stderr is dropped */
    const int *extra; /* becomes CHILD_EXTRA_FD; may be NULL */
} Launch;

#define CHILD_EXTRA_FD 3

bool child_start(Child *child, const Launch *launch, GError **error);

/* The host's tar, so that no run pays for loading a library. The user's TAR_OPTIONS do not apply.
 */
bool child_start_tar(Child *child, const char *const *arguments, int input, int output,
                     GError **error);

/* Gives the report up to its end, or `last_words` (may be NULL), or just past `limit` bytes, or
 * `patience_s` seconds (0 for no limit). */
GString *child_listen(const Child *child, const char *last_words, size_t limit, int patience_s);

/* Waits for it to end by itself, and gives whether it succeeded. */
bool child_wait(Child *child);

/* Kills it and waits for it. */
void child_end(Child *child);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Child, child_end)
