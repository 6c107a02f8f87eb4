/* The operations. Any thread may call in; each returns when its work is done and durable.
 * Operations on one sandbox wait for each other, in order. */
#pragma once

#include "daemon/config.h"
#include "daemon/util/bytes.h"
#include "daemon/vm/exec.h"
#include "db/requests.h"
#include "db/snapshots.h"

#include <jansson.h>

#define MAX_FORKS 256

typedef struct Service Service;

/* Opens the state directory, and finishes what the last daemon left. Call before any thread starts.
 */
Service *service_open(const Config *config, GError **error);

typedef enum {
    GUESTS_RUN_ON,
    GUESTS_SUSPEND, /* until the next daemon starts */
} Parting;

/* Waits for the operations under way and refuses new ones. */
void service_close(Service *service, Parting parting);

/* Waits until a change has been committed since `*seen`, which starts at 0, or for `time`. Gives
 * false once the service closes. */
bool service_await_commit(Service *service, uint64_t *seen, GTimeSpan time);

Db *service_db(Service *service);
const Config *service_config(Service *service);

typedef struct {
    bool kvm;
    bool exact_tracking;
    bool hypervisor_answers;
    bool store_has_room;
    guint spares_ready;
    char activity[256]; /* what is being done to the default image, if anything */
} Health;

Health service_health(Service *service);

typedef struct {
    Policy to;
    bool sets_retention;
    bool sets_schedule;
    bool sets_idle_stop;
    bool sets_auto_push;
} PolicyChange;

/* Why new sandboxes get no network, or NULL. */
char *service_network_trouble(Service *service);

typedef enum {
    NETWORK_UNSAID,
    NETWORK_NONE,
    NETWORK_OUTBOUND,
} NetworkWish;

/* What a caller asks of a new sandbox. NULL and 0 mean the default, or the parent's. */
typedef struct {
    const char *name;
    const char *image;
    const char *snapshot_id;
    const char *region;
    const char *git_repo;
    const char *git_branch;
    int64_t pr_number;
    int64_t vcpus;
    int64_t ram_mb;
    int64_t disk_gb;
    NetworkWish network;
    Session session; /* the environment is laid over an inherited one */
    PolicyChange policy;
} SandboxOptions;

/* These two give the new ids. */
GStrv sandbox_create(Service *service, const Caller *caller, const SandboxOptions *options,
                     GError **error);
GStrv sandbox_fork(Service *service, const Caller *caller, const char *id, guint count,
                   const SandboxOptions *options, GError **error);

Sandbox *sandbox_stop(Service *service, const Caller *caller, const char *id, GError **error);
Sandbox *sandbox_start(Service *service, const Caller *caller, const char *id, bool cold,
                       GError **error);

/* Without `force`, a pinned snapshot stands in the way. */
Sandbox *sandbox_delete(Service *service, const Caller *caller, const char *id, bool force,
                        GError **error);

/* Changes the policy, and replaces the members of the session that are not NULL. */
Sandbox *sandbox_update(Service *service, const Caller *caller, const char *id,
                        const SandboxOptions *options, GError **error);

/* Starts a command within the sandbox's session, which its directory may be relative to. */
Stream *sandbox_run(Service *service, const Caller *caller, const char *id, const Command *command,
                    GError **error);

/* With no `name`, makes one from the time. */
Snapshot *snapshot_create(Service *service, const Caller *caller, const char *sandbox_id,
                          const char *name, const Tags *tags, bool stays_local, GError **error);

typedef struct {
    Tags to;
    bool sets_labels;
    bool sets_pin;
    bool sets_expiry;
} TagsChange;

Snapshot *snapshot_update(Service *service, const Caller *caller, const char *id,
                          const TagsChange *change, GError **error);

/* Gives the sandbox as it is afterwards. */
Sandbox *snapshot_restore(Service *service, const Caller *caller, const char *id, GError **error);
bool snapshot_delete(Service *service, const Caller *caller, const char *id, bool force,
                     GError **error);

typedef enum {
    SUBJECT_SANDBOX,
    SUBJECT_SNAPSHOT,
} SubjectKind;

typedef struct {
    GStrv excluded;   /* names, at any depth; may be NULL */
    json_t *metadata; /* laid over the manifest; NULL for no manifest */
    bool whole_root;  /* and not only what differs from the image */
} ExportOptions;

/* Gives the files of one instant as a .tar.gz, which the caller reads and frees. */
bool export_archive(Service *service, const Caller *caller, SubjectKind kind, const char *id,
                    const ExportOptions *options, Source *archive, GError **error);

/* Takes a .tar.gz into a running sandbox, which changes only if unpacking_finish succeeds. `caller`
 * and `id` must outlast it, and the manifest, which may be NULL, is its own. */
typedef struct Unpacking Unpacking;
Unpacking *unpacking_start(Service *service, const Caller *caller, const char *id, GError **error);
bool unpacking_write(Unpacking *unpacking, const void *data, size_t size, GError **error);
bool unpacking_finish(Unpacking *unpacking, bool deletes, json_t **manifest, GError **error);
void unpacking_free(Unpacking *unpacking);

#define MAX_PRUNED_FILES 2000000

typedef struct {
    const Command *command;
    int64_t timeout_ms;
    const char *directory;
    GStrv kept_names; /* at any depth; may be NULL */
    bool dry_run;
} PruneOptions;

typedef struct {
    uint64_t files;
    PruneMessage pruned;
} PruneResult;

/* Removes the files under a directory that a command, run in a throwaway fork, does not read. */
bool sandbox_prune(Service *service, const Caller *caller, const char *id,
                   const PruneOptions *options, PruneResult *result, GError **error);
