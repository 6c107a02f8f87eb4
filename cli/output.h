/* Text for people. Any of it may come from a guest, so none reaches the terminal raw. */
#pragma once

#include "daemon/util/error.h"

#define NOTICE_PREFIX "cairn: "

/* Writes out what could move the cursor or reorder a line as \xNN or \uNNNN. */
char *output_printable(const char *text);

/* A line on stderr, if that is a terminal, which the next text from here replaces. */
void output_transient(const char *text);
void output_erase_transient(void);

/* Lines of a file, on stdout. As output_printable, but tabs and the ends of lines stay. */
void output_text(const char *text, size_t size);

/* How much of `text` can be shown before what follows it is known. */
size_t output_settled_size(const char *text, size_t size);

/* Once the reader has gone, this fails with G_FILE_ERROR_PIPE, which ends the program quietly. */
bool output_flush(GError **error);

/* A Receiver, for a stdout that is no terminal. */
bool output_exactly(void *unused, const char *data, size_t size, GError **error);

/* One line, on stdout and on stderr. */
void output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
void output_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);
