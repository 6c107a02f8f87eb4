/* A line on stderr that says what is taking so long, rewritten in place on a terminal. */
#pragma once

#include <stdbool.h>

/* True a few times a second, once the work has gone on for long enough to be worth a word. */
bool progress_is_due(void);

/* Shows nothing unless stderr is a terminal. */
void progress_show(const char *doing, const char *detail);

/* For a stage of long work: as progress_show, but a log gets a line for each new `stage`. */
void progress_show_stage(const char *doing, const char *stage);
