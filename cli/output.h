/* Text for people. Any of it may come from a guest, so none reaches the terminal raw. */
#pragma once

#include <glib.h>

#define NOTICE_PREFIX "cairn: "

/* Writes out what could move the cursor or reorder a line as \xNN or \uNNNN. */
char *output_printable(const char *text);

/* One line, on stdout and on stderr. */
void output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
void output_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);
