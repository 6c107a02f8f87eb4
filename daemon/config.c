#include "daemon/config.h"

#include "daemon/net/allowed.h"
#include "daemon/util/files.h"
#include "daemon/util/text.h"

#include <stdlib.h>
#include <unistd.h>

#define GROUP "cairnd"

static char *config_file;
static gboolean show_version;
static Config config = {
    .first_uid = 0x70000000,
    .uid_count = 0x1000000,
    .image_limit_mb = 20480,
    .snapshot_limit = 20,
    .spares = 2,
    .rate_limit = 5000,
    .audit_log_limit = 250000,
    .scrub_interval_s = 7 * 24 * 60 * 60,
    .running_limit = 512,
    .memory_headroom_mb = 64,
    .memory_reserve_mb = 512,
    .disk_reserve_mb = 256,
    .write_ahead_mb = 4096,
};

/* Text is taken as FILENAME, which keeps its bytes whatever the locale. */
#define TEXT(name, place, label, help) \
    { \
        name, 0, 0, G_OPTION_ARG_FILENAME, place, help, label \
    }
#define NUMBER(name, place, help) \
    { \
        name, 0, 0, G_OPTION_ARG_INT, place, help, "N" \
    }
#define FLAG(name, place, help) \
    { \
        name, 0, 0, G_OPTION_ARG_NONE, place, help, NULL \
    }

static const GOptionEntry options[] = {
    TEXT("config", &config_file, "FILE", "Read settings from FILE"),
    TEXT("state-dir", &config.state_dir, "DIR", "Keep the database and the store here"),
    TEXT("cache-dir", &config.cache_dir, "DIR", "Keep built images here"),
    TEXT("runtime-dir", &config.runtime_dir, "DIR", "Keep sockets under DIR, best a tmpfs"),
    TEXT("listen", &config.listen, "HOST:PORT", "Serve the API here; port 0 picks a free one"),
    TEXT("tls-certificate", &config.tls_certificate, "FILE", "Serve HTTPS with this PEM chain"),
    TEXT("tls-key", &config.tls_key, "FILE", "Its private key, as PEM"),
    TEXT("allow-origins", &config.allow_origins, "LIST", "Web pages that may call the API"),
    TEXT("region", &config.region, "LABEL", "This host's label in sandbox records"),
    TEXT("libvirt-uri", &config.libvirt_uri, "URI", "Use a libvirtd, not the embedded driver"),
    TEXT("accelerator", &config.accelerator, "NAME", "auto, kvm or tcg"),
    TEXT("cpu-model", &config.cpu_model, "NAME", "The CPU that new sandboxes see"),
    TEXT("page-tracking", &config.page_tracking, "NAME", "auto, exact or pagemap"),
    TEXT("image-packages", &config.image_packages, "LIST", "Add packages to the default image"),
    TEXT("private-registries", &config.private_registries, "LIST", "Allow pulls from these too"),
    NUMBER("image-limit-mb", &config.image_limit_mb, "The largest image that may be added"),
    TEXT("network", &config.network, "MODE", "auto or off: whether guests get a network"),
    TEXT("network-allow", &config.network_allow, "LIST", "Closed addresses that guests may reach"),
    TEXT("bucket-url", &config.bucket_url, "URL", "An S3-compatible bucket for pushed snapshots"),
    TEXT("bucket-prefix", &config.bucket_prefix, "PATH", "The folder to use in it"),
    TEXT("bucket-region", &config.bucket_region, "NAME", "Its region, for signatures"),
    TEXT("bucket-credentials", &config.bucket_credentials, "FILE", "Its access key and secret"),
    TEXT("bucket-key", &config.bucket_key, "FILE", "Encrypt what is pushed with this key"),
    FLAG("bucket-plaintext", &config.bucket_plaintext, "Push with no encryption instead"),
    NUMBER("first-uid", &config.first_uid, "Under root, the first user id for sandboxes"),
    NUMBER("uid-count", &config.uid_count, "How many such ids there are"),
    NUMBER("snapshot-limit", &config.snapshot_limit, "Snapshots for each sandbox"),
    NUMBER("spares", &config.spares, "Paused domains to keep ready"),
    NUMBER("running-limit", &config.running_limit, "Sandboxes that may run at once"),
    NUMBER("memory-limit-mb", &config.memory_limit_mb, "Memory for all sandboxes together"),
    NUMBER("memory-headroom-mb", &config.memory_headroom_mb, "Room to grow for each sandbox"),
    NUMBER("memory-reserve-mb", &config.memory_reserve_mb, "Memory to leave available on the host"),
    NUMBER("disk-reserve-mb", &config.disk_reserve_mb, "Space to leave free on the state's disk"),
    NUMBER("write-ahead-mb", &config.write_ahead_mb, "Changes to store while a guest is idle"),
    NUMBER("rate-limit", &config.rate_limit, "Calls a second for each workspace; 0 for any"),
    NUMBER("audit-log-limit", &config.audit_log_limit, "Audit entries to keep for each workspace"),
    NUMBER("scrub-interval-s", &config.scrub_interval_s, "Check the store this often; 0 for never"),
    FLAG("audit", &config.audit, "Compare all of RAM after each capture and rewind (slow)"),
    TEXT("fault-file", &config.fault_file, "FILE", "For tests: fail or die as FILE says"),
    FLAG("version", &show_version, "Print the version"),
    G_OPTION_ENTRY_NULL,
};

/* GLib overwrites a text setting without freeing it. */
static bool parse_over(GOptionContext *context, GStrv *arguments, GError **error)
{
    char *earlier[G_N_ELEMENTS(options)] = { NULL };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].arg == G_OPTION_ARG_FILENAME)
            earlier[i] = *(char **)options[i].arg_data;

    bool parsed = g_option_context_parse_strv(context, arguments, error);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (earlier[i] && earlier[i] != *(char **)options[i].arg_data)
            g_free(earlier[i]);
    return parsed;
}

static bool parse(char **arguments, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new("- snapshots for QEMU/KVM sandboxes");
    g_option_context_add_main_entries(context, options, NULL);
    g_auto(GStrv) rest = g_strdupv(arguments);
    return parse_over(context, &rest, error) &&
           (!rest[1] || fail(error, ERROR_INVALID_REQUEST, "unexpected argument '%s'", rest[1]));
}

static bool matches(const char *name, const char *value, const char *pattern, const char *expected,
                    GError **error)
{
    return !value ||
           g_regex_match_simple(pattern, value, G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0) ||
           fail(error, ERROR_INVALID_REQUEST, "%s must be %s, not '%s'", name, expected, value);
}

/* Without its quotes, or a comment behind it. */
static char *read_value(GKeyFile *file, const char *key)
{
    g_autofree char *written = g_key_file_get_value(file, GROUP, key, NULL);
    g_autoptr(GRegex) form = g_regex_new("^\\s*([\"']?)(.*?)\\1\\s*(\\s[#;].*)?$", 0, 0, NULL);
    return g_regex_replace(form, written, -1, 0, "\\2", 0, NULL);
}

static bool apply_setting(GKeyFile *file, const char *key, GError **error)
{
    const GOptionEntry *option = options;
    while (option->long_name && !g_str_equal(option->long_name, key))
        option++;
    if (!option->long_name || option->arg_data == &config_file)
        return fail(error, ERROR_INVALID_REQUEST, "unknown setting '%s'", key);

    g_autofree char *value = read_value(file, key);
    if (option->arg == G_OPTION_ARG_NONE) {
        *(gboolean *)option->arg_data = g_regex_match_simple("(?i)^(true|yes|on|1)$", value, 0, 0);
        return matches(key, value, "(?i)^(true|yes|on|1|false|no|off|0)$", "true or false", error);
    }
    g_autofree char *argument = g_strdup_printf("--%s=%s", key, value);
    return parse((char *[]){ GROUP, argument, NULL }, error);
}

static bool apply_file(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, error))
        return false;
    if (!g_utf8_validate_len(text, size, NULL))
        return fail(error, ERROR_INVALID_REQUEST, "the file is not UTF-8");

    g_autofree char *grouped = g_strconcat("[" GROUP "]\n", text_skip_mark(text, size), NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_data(file, g_strdelimit(grouped, "\r", '\n'), (gsize)-1,
                                   G_KEY_FILE_NONE, error))
        return false;
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    if (groups[1])
        return fail(error, ERROR_INVALID_REQUEST, "unknown section [%s]", groups[1]);

    g_auto(GStrv) keys = g_key_file_get_keys(file, GROUP, NULL, NULL);
    for (char **key = keys; *key; key++)
        if (!apply_setting(file, *key, error))
            return false;
    return true;
}

static void default_to(char **setting, const char *value)
{
    if (!*setting)
        *setting = g_strdup(value);
}

static void settle_directory(char **setting, const char *for_root, const char *user_base)
{
    g_autofree char *for_user = g_build_filename(user_base, "cairn", NULL);
    default_to(setting, geteuid() == 0 ? for_root : for_user);
    g_autofree char *given = *setting;
    *setting = g_canonicalize_filename(given, NULL);
}

/* A shell would have expanded a ~, and an empty path would mean the working directory. */
static bool check_directory(const char *name, const char *path, GError **error)
{
    return matches(name, path, "^[^~]", "a directory's full path", error);
}

static bool settle(GError **error)
{
    if (!check_directory("state-dir", config.state_dir, error) ||
        !check_directory("cache-dir", config.cache_dir, error) ||
        !check_directory("runtime-dir", config.runtime_dir, error))
        return false;

    default_to(&config.runtime_dir, "/dev/shm");
    settle_directory(&config.runtime_dir, "", "");
    settle_directory(&config.state_dir, "/var/lib/cairn", g_get_user_state_dir());
    settle_directory(&config.cache_dir, "/var/cache/cairn", g_get_user_cache_dir());
    default_to(&config.listen, "127.0.0.1:7420");
    default_to(&config.allow_origins, "");
    default_to(&config.region, "local");
    default_to(&config.bucket_prefix, "cairn");
    default_to(&config.bucket_region, "us-east-1");
    if (config.bucket_url && g_str_has_suffix(config.bucket_url, "/"))
        *strrchr(config.bucket_url, '/') = '\0';
    default_to(&config.accelerator, "auto");
    default_to(&config.page_tracking, "auto");
    default_to(&config.image_packages, "");
    default_to(&config.private_registries, "");
    default_to(&config.network, "auto");
    default_to(&config.network_allow, "");
    if (!config.memory_limit_mb)
        config.memory_limit_mb =
            (int)(proc_read_bytes("/proc/meminfo", "MemTotal:") / MIB * 9 / 10);

    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    config.program_dir = program ? g_path_get_dirname(program) : NULL;
    return program != NULL;
}

static bool check_bucket(GError **error)
{
    if (!config.bucket_url)
        return true;
    if (!config.bucket_credentials)
        return fail(error, ERROR_INVALID_REQUEST, "bucket-url needs bucket-credentials");
    if (!config.bucket_key == !config.bucket_plaintext)
        return fail(error, ERROR_INVALID_REQUEST,
                    "RAM holds secrets, so bucket-url needs either bucket-key or bucket-plaintext");

    /* Not quoted, since a URL with a mistake may have a password in it. */
    if (!g_regex_match_simple("^https?://[\\w.:[\\]-]+(/[\\w.-]+)?$", config.bucket_url,
                              G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID_REQUEST,
                    "bucket-url must be like https://HOST/BUCKET or https://BUCKET.HOST");
    return matches("bucket-prefix", config.bucket_prefix, "^\\w[\\w.-]*(/\\w[\\w.-]*)*$",
                   "a folder such as cairn or team/cairn", error) &&
           matches("bucket-region", config.bucket_region, "^[\\w-]+$", "a name such as eu-west-1",
                   error);
}

static bool check(GError **error)
{
    for (const GOptionEntry *option = options; option->long_name; option++)
        if (option->arg == G_OPTION_ARG_INT && *(int *)option->arg_data < 0)
            return fail(error, ERROR_INVALID_REQUEST, "%s cannot be negative", option->long_name);
    if (!config.first_uid || !config.uid_count || !config.snapshot_limit || !config.audit_log_limit)
        return fail(error, ERROR_INVALID_REQUEST,
                    "first-uid, uid-count, snapshot-limit and audit-log-limit must be at least 1");
    if (!config.tls_certificate != !config.tls_key)
        return fail(error, ERROR_INVALID_REQUEST,
                    "give both tls-certificate and tls-key, or neither");

    g_autoptr(GArray) allowed = allowed_parse(config.network_allow, error);
    return allowed && matches("network", config.network, "^(auto|off)$", "auto or off", error) &&
           matches("accelerator", config.accelerator, "^(auto|kvm|tcg)$", "auto, kvm or tcg",
                   error) &&
           matches("page-tracking", config.page_tracking, "^(auto|exact|pagemap)$",
                   "auto, exact or pagemap", error) &&
           matches("cpu-model", config.cpu_model, "^[\\w.-]{1,48}$", "a QEMU CPU model", error) &&
           matches("region", config.region, "^[\\w.-]{1,63}$", "a label such as eu-1", error) &&
           matches("allow-origins", config.allow_origins, "^[ ,]*(https?://[^ ,/]++[ ,]*)*$",
                   "origins such as https://example.com, with no path", error) &&
           matches("private-registries", config.private_registries,
                   "^[ ,]*((http://)?[a-z0-9.-]++(:[1-9][0-9]{0,4})?([ ,]+|$))*$",
                   "hosts in lower case, such as registry.internal or http://10.0.0.5:5000",
                   error) &&
           matches("image-packages", config.image_packages, "^[ ,]*([a-z0-9][a-z0-9+.-]*+[ ,]*)*$",
                   "Debian package names", error);
}

const Config *config_load(char **arguments, GError **error)
{
    if (!parse(arguments, error))
        return NULL;
    if (show_version) {
        g_print("cairnd %s\n", CAIRN_VERSION);
        exit(EXIT_SUCCESS);
    }

    /* The command line is read again, so that it wins over the file. */
    if (config_file && !apply_file(config_file, error)) {
        g_prefix_error(error, "%s: ", config_file);
        return NULL;
    }
    return parse(arguments, error) && settle(error) && check(error) && check_bucket(error) ? &config
                                                                                           : NULL;
}
