#include "api/client_file.h"

#include "daemon/util/files.h"

#define NAME "client.env"
#define KEY_VARIABLE "CAIRN_API_KEY"

static const char *local_url;

static char *read_valid_key(Db *db, const char *path)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;

    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    const char *key = g_environ_getenv(lines, KEY_VARIABLE);
    g_autoptr(Caller) caller = key ? db_caller_for_key(db, key, NULL) : NULL;
    return caller && caller->is_operator ? g_strdup(key) : NULL;
}

bool client_file_renew(Service *service, GError **error)
{
    static GMutex lock;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);

    Db *db = service_db(service);
    g_autofree char *path = g_build_filename(service_config(service)->state_dir, NAME, NULL);
    g_autofree char *email = g_strconcat(g_get_user_name(), "@localhost", NULL);
    KeyOrder order = { "default", email, "owner", NAME, "full", .is_operator = true };
    g_autofree char *key = read_valid_key(db, path);
    if (!key && !(key = db_key_create(db, NULL, &order, error)))
        return false;

    g_autofree char *text =
        g_strdup_printf("CAIRN_API_URL=%s\n" KEY_VARIABLE "=%s\n", local_url, key);
    return file_replace(path, text, strlen(text), 0600, error);
}

bool client_file_write(Service *service, const char *url, GError **error)
{
    local_url = url;
    return client_file_renew(service, error);
}
