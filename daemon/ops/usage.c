#include "daemon/store/usage.h"

#include "daemon/ops/host.h"
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"

void usage_free(Usage *usage)
{
    g_ptr_array_unref(usage->roots);
    g_free(usage->frees);
    g_free(usage);
}

typedef const char *(*HolderOf)(const Root *root);

static const char *record_of(const Root *root)
{
    return root->id;
}

static const char *sandbox_of(const Root *root)
{
    return root->sandbox_id ? root->sandbox_id : "";
}

static const char *workspace_of(const Root *root)
{
    return root->workspace_id ? root->workspace_id : "";
}

/* For each root, the bytes that only its holder uses. */
static uint64_t *measure(StorePin *store, const GPtrArray *roots, HolderOf holder_of)
{
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) holdings = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < roots->len; i++) {
        const Root *root = roots->pdata[i];
        gpointer place;
        if (!g_hash_table_lookup_extended(places, holder_of(root), NULL, &place)) {
            place = GUINT_TO_POINTER(holdings->len);
            g_hash_table_insert(places, (gpointer)holder_of(root), place);
            g_ptr_array_add(holdings, g_array_new(FALSE, FALSE, sizeof(CheckpointId)));
        }
        g_array_append_val(holdings->pdata[GPOINTER_TO_UINT(place)], root->checkpoint);
    }

    g_autofree uint64_t *held = store_measure(store, holdings);
    uint64_t *bytes = g_new0(uint64_t, roots->len);
    for (guint i = 0; i < roots->len; i++)
        bytes[i] = held[GPOINTER_TO_UINT(g_hash_table_lookup(places, holder_of(roots->pdata[i])))];
    return bytes;
}

static uint64_t layer_bytes(Service *service, const char *sandbox_id)
{
    g_autoptr(Sandbox) sandbox = db_sandbox_get(service->db, NULL, sandbox_id, NULL);
    VmRecord record = sandbox ? record_get_vm(sandbox) : (VmRecord){ .first_layer = 0 };
    return vm_layer_bytes(service->hypervisor, &record);
}

Usage *host_usage(Service *service, const Caller *caller, GError **error)
{
    /* It reads every map in the store, so callers take turns. */
    static GMutex turn;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&turn);
    g_autoptr(StorePin) store = store_pin(service->store);
    GPtrArray *roots = db_list_roots(service->db, error);
    if (!roots)
        return NULL;

    Usage usage = { .roots = roots,
                    .frees = measure(store, roots, record_of),
                    .free_bytes = filesystem_free_bytes(service->config->state_dir) };
    g_autofree uint64_t *by_sandbox = measure(store, roots, sandbox_of);
    g_autofree uint64_t *by_workspace = measure(store, roots, workspace_of);
    uint64_t stored = 0;
    for (guint i = 0; i < roots->len; i++) {
        const Root *root = roots->pdata[i];
        if (root->kind != ROOT_SANDBOX || !g_str_equal(root->workspace_id, caller->workspace_id))
            continue;
        uint64_t written = layer_bytes(service, root->id);
        usage.frees[i] = by_sandbox[i] + written;
        usage.used_bytes += written;
        stored = by_workspace[i];
    }
    usage.used_bytes += stored;
    return g_memdup2(&usage, sizeof usage);
}
