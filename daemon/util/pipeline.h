/* Runs numbered jobs on a few threads, and gives their results in order, in bounded memory. One
 * thread at a time may call in. */
#pragma once

#include "daemon/util/error.h"

typedef struct Pipeline Pipeline;

/* Runs on any thread. Gives NULL on failure. */
typedef GBytes *(*Stage)(void *context, guint number, GBytes *input, GError **error);
typedef bool (*Collector)(void *context, guint number, GBytes *output, GError **error);

/* `depth` jobs are under way at once. */
Pipeline *pipeline_new(guint depth, Stage stage, Collector collect, void *context);

/* Waits for the jobs under way, and drops their results. */
void pipeline_free(Pipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

/* Takes over `input`, which may be NULL. If the pipeline is full, first collects the oldest job. */
bool pipeline_add(Pipeline *pipeline, guint number, GBytes *input, GError **error);

/* Collects the oldest jobs until `left` remain. */
bool pipeline_drain(Pipeline *pipeline, guint left, GError **error);

/* The jobs from 0 up to `count`, with no input. `collect` may be NULL. */
bool pipeline_run(guint depth, guint count, Stage stage, Collector collect, void *context,
                  GError **error);

/* The result of a stage that only succeeds or fails. */
static inline GBytes *stage_result(bool succeeded)
{
    return succeeded ? g_bytes_new_static("", 0) : NULL;
}
