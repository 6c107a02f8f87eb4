/* The commands that the daemon started, each joined to a stream.
 *
 * A job that loses its stream lives on as an orphan, whose output is read and dropped. */
#pragma once

#include "guest/frames.h"

#include <poll.h>
#include <sys/types.h>

/* Frames for the daemon go into `output`. */
void jobs_init(Buffer *output);

void jobs_receive(const Frame *frame);
void jobs_orphan_all(void);
void jobs_note_exit(pid_t pid, int status);

/* Each job has JOB_POLL_FDS entries, which jobs_serve takes back after poll(2). */
#define JOB_POLL_FDS 3
size_t jobs_count(void);
void jobs_prepare_poll(struct pollfd *fds);
void jobs_serve(const struct pollfd *fds);

/* Reports the jobs that have ended, and forgets those with nothing left to read. */
void jobs_finish(void);
