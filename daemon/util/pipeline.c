#include "daemon/util/pipeline.h"

typedef struct {
    guint number;
    GBytes *bytes; /* the input, and then the output */
    GError *failure;
    bool done;
} Job;

struct Pipeline {
    guint depth;
    Stage stage;
    Collector collect;
    void *context;
    GThreadPool *workers;
    GQueue jobs;

    GMutex lock;
    GCond progress;
};

static void job_free(Job *job)
{
    g_clear_pointer(&job->bytes, g_bytes_unref);
    g_clear_error(&job->failure);
    g_free(job);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

static void work(gpointer data, gpointer context)
{
    Job *job = data;
    Pipeline *pipeline = context;
    g_autoptr(GBytes) input = job->bytes;
    job->bytes = pipeline->stage(pipeline->context, job->number, input, &job->failure);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pipeline->lock);
    job->done = true;
    g_cond_signal(&pipeline->progress);
}

Pipeline *pipeline_new(guint depth, Stage stage, Collector collect, void *context)
{
    Pipeline *pipeline = g_new(Pipeline, 1);
    *pipeline = (Pipeline){ depth, stage, collect, context };
    pipeline->workers = g_thread_pool_new(work, pipeline, (gint)depth, FALSE, NULL);
    return pipeline;
}

void pipeline_free(Pipeline *pipeline)
{
    g_thread_pool_free(pipeline->workers, TRUE, TRUE);
    g_queue_clear_full(&pipeline->jobs, (GDestroyNotify)job_free);
    g_free(pipeline);
}

static Job *await_oldest(Pipeline *pipeline)
{
    Job *job = g_queue_pop_head(&pipeline->jobs);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pipeline->lock);
    while (!job->done)
        g_cond_wait(&pipeline->progress, &pipeline->lock);
    return job;
}

bool pipeline_drain(Pipeline *pipeline, guint left, GError **error)
{
    while (pipeline->jobs.length > left) {
        g_autoptr(Job) job = await_oldest(pipeline);
        if (!job->bytes)
            g_propagate_error(error, g_steal_pointer(&job->failure));
        if (!job->bytes || (pipeline->collect &&
                            !pipeline->collect(pipeline->context, job->number, job->bytes, error)))
            return false;
    }
    return true;
}

bool pipeline_add(Pipeline *pipeline, guint number, GBytes *input, GError **error)
{
    g_autoptr(Job) job = g_memdup2(&(Job){ number, input }, sizeof(Job));
    if (!pipeline_drain(pipeline, pipeline->depth - 1, error))
        return false;
    g_queue_push_tail(&pipeline->jobs, job);
    g_thread_pool_push(pipeline->workers, g_steal_pointer(&job), NULL);
    return true;
}

bool pipeline_run(guint depth, guint count, Stage stage, Collector collect, void *context,
                  GError **error)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(depth, stage, collect, context);
    for (guint number = 0; number < count; number++)
        if (!pipeline_add(pipeline, number, NULL, error))
            return false;
    return pipeline_drain(pipeline, 0, error);
}
