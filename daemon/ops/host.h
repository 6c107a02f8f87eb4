/* Operations on the store as a whole. Any thread may call in. */
#pragma once

#include "daemon/ops/ops.h"
#include "db/roots.h"

typedef struct {
    const char *kind; /* database, image, sandbox or snapshot */
    char *id;         /* these two are NULL for the database */
    char *name;
    char *message;
} Problem;

typedef struct {
    uint64_t checked_bytes;
    GArray *problems;
} Findings;

void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

/* Checks the database, and every page that it names. Marks the snapshots that are damaged or have
 * been mended, and ends the VMs that run on damaged pages. */
Findings *host_verify(Service *service, GError **error);

/* Adds the caller's damaged snapshots to the message of an ERROR_DAMAGED. Hold no lease. */
void damage_explain(Service *service, const Caller *caller, GError *error);

/* Gives a tar of a state directory, in which the sandboxes that are running now are stopped. */
bool host_backup(Service *service, Source *tar, GError **error);

typedef struct {
    GPtrArray *roots;    /* see db_list_roots */
    uint64_t *frees;     /* for each sandbox or snapshot among them: what deleting it would */
    uint64_t used_bytes; /* by the caller's workspace alone */
    uint64_t free_bytes;
} Usage;

void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)

/* The roots are those of all workspaces. */
Usage *host_usage(Service *service, const Caller *caller, GError **error);
