/* Blocking use of a stream that runs one of the agent's file programs. One thread at a time.
 *
 * The program's failure comes back as the API's error, and so does a guest that stalls. */
#pragma once

#include "daemon/util/bytes.h"
#include "daemon/vm/channel.h"

#define TRANSFER_NO_LIMIT G_MAXINT64

typedef struct Transfer Transfer;

/* Takes over `stream`, and gives NULL if that is NULL. Errors begin with `subject`, such as "path
 * '/etc'". */
Transfer *transfer_new(Stream *stream, const char *subject);

/* Kills the program if it has not ended. */
void transfer_free(Transfer *transfer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transfer, transfer_free)

/* Frees `owner` after the transfer. */
void transfer_hold(Transfer *transfer, gpointer owner, GDestroyNotify release);

/* Replaces the time for which the guest may stall. All waits together get `total`. */
void transfer_set_patience(Transfer *transfer, GTimeSpan stall, GTimeSpan total);

/* Reading will not end the input, so that writes and reads can take turns. */
void transfer_converse(Transfer *transfer);

bool transfer_write(Transfer *transfer, const void *data, size_t size, GError **error);

/* Ends the input, and waits until there is output or the program has ended. */
bool transfer_await(Transfer *transfer, GError **error);

/* Gives less than `size` only once the program has ended well; -1 on failure. */
gssize transfer_read(Transfer *transfer, void *data, size_t size, GError **error);

/* Views of it, whose `free` frees it. */
Source transfer_source(Transfer *transfer);
Sink transfer_sink(Transfer *transfer);

/* Waits for a good end, with no more output. */
bool transfer_finish(Transfer *transfer, GError **error);
