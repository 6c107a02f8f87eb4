/* Turns bad slots into marked snapshots, and keeps any guest from running on them. */
#include "daemon/ops/host.h"

#include "daemon/ops/internal.h"
#include "daemon/store/scrub.h"
#include "daemon/util/io.h"

#define MAX_NAMED_SNAPSHOTS 20
#define BACKGROUND_BYTES_PER_S (32 * MIB)

typedef struct {
    Service *service;
    bool in_background;
    Findings *findings;
} Check;

static void problem_clear(gpointer data)
{
    Problem *problem = data;
    g_free(problem->id);
    g_free(problem->name);
    g_free(problem->message);
}

void findings_free(Findings *findings)
{
    g_array_unref(findings->problems);
    g_free(findings);
}

static void add_problem(Findings *findings, const char *kind, const Root *root, const char *message)
{
    Problem problem = { kind, root ? g_strdup(root->id) : NULL, root ? g_strdup(root->name) : NULL,
                        g_strdup(message) };
    g_array_append_val(findings->problems, problem);
}

/* Sets `*damage` to what is wrong with the checkpoint, or NULL. */
static bool examine(Survey *survey, CheckpointId id, char **damage, GError **error)
{
    GError *failure = NULL;
    *damage = survey_check(survey, id, &failure) ? NULL : g_strdup(failure->message);
    return error_forgive(failure, ERROR_DAMAGED, error);
}

/* Its guest could read the bad pages at any time, and each new snapshot would share them. */
static bool halt_if_damaged(Service *service, Survey *survey, const char *id, GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, NULL, id, STATUS_BIT(STATUS_RUNNING), NULL);
    g_autofree char *damage = NULL;
    if (lease && !examine(survey, lease->sandbox->checkpoint, &damage, error))
        return false;
    if (damage)
        lease_lose_vm(lease, damage);
    return true;
}

static bool halt_damaged_vms(Service *service, Survey *survey, GError **error)
{
    g_autoptr(GPtrArray) sandboxes =
        db_sandbox_list(service->db, NULL, ANY_STATUS, (Page){ 0, 0 }, error);
    for (guint i = 0; sandboxes && i < sandboxes->len; i++) {
        const Sandbox *sandbox = sandboxes->pdata[i];
        if (!survey_check(survey, sandbox->checkpoint, NULL) &&
            !halt_if_damaged(service, survey, sandbox->id, error))
            return false;
    }
    return sandboxes != NULL;
}

/* Only a scrub of everything shows that earlier damage is gone. */
static bool mark_damaged_records(const Check *check, ScrubScope scope, GError **error)
{
    static const char *const kinds[] = { [ROOT_SANDBOX] = "sandbox",
                                         [ROOT_SNAPSHOT] = "snapshot",
                                         [ROOT_IMAGE] = "image",
                                         [ROOT_BOOTED_IMAGE] = "image",
                                         [ROOT_PARTIAL_PULL] = "snapshot" };
    Service *service = check->service;
    g_autoptr(Survey) survey = survey_new(service->store);
    g_autoptr(GPtrArray) roots =
        halt_damaged_vms(service, survey, error) ? db_list_roots(service->db, error) : NULL;

    for (guint i = 0; roots && i < roots->len; i++) {
        const Root *root = roots->pdata[i];
        g_autofree char *damage = NULL;
        if (!examine(survey, root->checkpoint, &damage, error))
            return false;
        if (damage) {
            g_warning("%s: %s", root->id, damage);
            add_problem(check->findings, kinds[root->kind], root, damage);
        }
        if ((damage || scope == SCRUB_ALL) && !db_root_set_damage(service->db, root, damage, error))
            return false;
    }
    return roots != NULL;
}

static bool pace(void *context, uint64_t bytes, GError **error)
{
    Check *check = context;
    check->findings->checked_bytes += bytes;
    GTimeSpan time = (GTimeSpan)(bytes * G_USEC_PER_SEC / BACKGROUND_BYTES_PER_S);
    service_rest(check->service, check->in_background ? time : 0);
    return permit_holds(service_permit(check->service), error);
}

static Findings *check_store(Service *service, ScrubScope scope, bool in_background, GError **error)
{
    g_autoptr(Findings) findings = g_new0(Findings, 1);
    findings->problems = g_array_new(FALSE, FALSE, sizeof(Problem));
    g_array_set_clear_func(findings->problems, problem_clear);
    Check check = { service, in_background, findings };
    if (scope == SCRUB_ALL && !store_scrub(service->store, SCRUB_ALL, pace, &check, error))
        return NULL;

    check.in_background = false;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->damage_lock);
    bool done = (scope == SCRUB_SUSPECTS && !store_has_suspects(service->store)) ||
                (store_scrub(service->store, SCRUB_SUSPECTS, pace, &check, error) &&
                 mark_damaged_records(&check, scope, error) &&
                 (scope == SCRUB_SUSPECTS || db_note_scrub(service->db, error)));
    return done ? g_steal_pointer(&findings) : NULL;
}

Findings *host_verify(Service *service, GError **error)
{
    g_autoptr(GPtrArray) complaints = db_check(service->db, error);
    Findings *findings = complaints ? check_store(service, SCRUB_ALL, false, error) : NULL;
    for (guint i = 0; findings && i < complaints->len; i++)
        add_problem(findings, "database", NULL, complaints->pdata[i]);
    return findings;
}

bool damage_follow_up(Service *service, GError **error)
{
    g_autoptr(Findings) findings = check_store(service, SCRUB_SUSPECTS, false, error);
    return findings != NULL;
}

bool damage_scrub_if_due(Service *service, GError **error)
{
    int interval_s = service->config->scrub_interval_s;
    if (!interval_s || !db_scrub_is_due(service->db, interval_s))
        return true;

    g_autoptr(Findings) findings = check_store(service, SCRUB_ALL, true, error);
    return findings != NULL;
}

void damage_explain(Service *service, const Caller *caller, GError *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GPtrArray) snapshots =
        damage_follow_up(service, &failure)
            ? db_snapshot_list(service->db, caller, &(SnapshotFilter){ .only_damaged = true },
                               (Page){ 0, 0 }, &failure)
            : NULL;
    error_log(&failure, "looking for damaged snapshots");
    if (!snapshots || !snapshots->len)
        return;

    g_autofree char *cause = error->message;
    GString *message = g_string_new(cause);
    for (guint i = 0; i < MIN(snapshots->len, MAX_NAMED_SNAPSHOTS); i++) {
        const Snapshot *snapshot = snapshots->pdata[i];
        g_string_append_printf(message, "%s %s '%s'",
                               i ? "," : "; these snapshots cannot be restored:", snapshot->id,
                               snapshot->name);
    }
    if (snapshots->len > MAX_NAMED_SNAPSHOTS)
        g_string_append_printf(message, " and %u more", snapshots->len - MAX_NAMED_SNAPSHOTS);
    error->message = g_string_free(message, FALSE);
}
