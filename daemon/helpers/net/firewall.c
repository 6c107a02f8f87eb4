#include "daemon/helpers/net/firewall.h"

#include "daemon/helpers/net/protocol.h"

#include <nftables/libnftables.h>

static struct {
    GMutex lock;
    const char *table;
    struct nft_ctx *nft; /* its netlink socket is the table's owner */
    GHashTable *holds;   /* uid -> count */
} firewall;

G_GNUC_PRINTF(2, 3)
static bool run(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *commands = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    bool done = nft_run_cmd_from_buffer(firewall.nft, commands) == 0;
    const char *complaint = nft_ctx_get_error_buffer(firewall.nft);
    return done || fail(error, ERROR_NODE, "nftables refuses the rules: %.*s",
                        (int)strcspn(complaint, "\n"), complaint);
}

void firewall_set_name(const char *table)
{
    firewall.table = table;
}

static bool make_table(GError **error)
{
    firewall.holds = g_hash_table_new(NULL, NULL);
    firewall.nft = nft_ctx_new(NFT_CTX_DEFAULT);
    nft_ctx_buffer_error(firewall.nft);
    return run(error, "table inet %s { flags owner; set " GATEWAY_USERS " { type uid; }; }",
               firewall.table);
}

bool firewall_configure(const char *commands, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firewall.lock);
    return (firewall.nft || make_table(error)) && run(error, "%s", commands);
}

static guint count_holds(uid_t uid)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(firewall.holds, GUINT_TO_POINTER(uid)));
}

bool firewall_hold(uid_t uid, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firewall.lock);
    if (!run(error, "add element inet %s " GATEWAY_USERS " { %u }", firewall.table, uid))
        return false;
    g_hash_table_insert(firewall.holds, GUINT_TO_POINTER(uid),
                        GUINT_TO_POINTER(count_holds(uid) + 1));
    return true;
}

void firewall_release(uid_t uid)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&firewall.lock);
    guint left = count_holds(uid) - 1;
    if (left) {
        g_hash_table_insert(firewall.holds, GUINT_TO_POINTER(uid), GUINT_TO_POINTER(left));
        return;
    }
    g_hash_table_remove(firewall.holds, GUINT_TO_POINTER(uid));
    run(NULL, "delete element inet %s " GATEWAY_USERS " { %u }", firewall.table, uid);
}
