/* Runs a stream to its end, with its output in memory. */
#pragma once

#include "daemon/vm/channel.h"

#define EXEC_MAX_OUTPUT (UINT32_C(1024) * 1024)

typedef struct {
    GString *bytes;
    bool truncated;
} Output;

typedef struct {
    Output out;
    Output err;
    ExitMessage exit;
    bool timed_out;
    int64_t duration_ms;
} ExecResult;

/* `input` may be NULL. At the time-out the command's process group is killed. */
ExecResult *exec_collect(Stream *stream, GBytes *input, int64_t timeout_ms, GError **error);
void exec_result_free(ExecResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExecResult, exec_result_free)
