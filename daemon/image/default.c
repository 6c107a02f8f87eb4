#include "daemon/image/default.h"

#include "daemon/image/disk.h"
#include "daemon/util/files.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUILDER "build-image"
#define AGENT "cairn-agent"

static char *digest_program(const Config *config, const char *name, const char *salt,
                            GError **error)
{
    g_autofree char *path = g_build_filename(config->program_dir, name, NULL);
    g_autoptr(GBytes) program = file_map(path, error);
    if (!program)
        return NULL;
    return g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)salt, strlen(salt),
                                   g_bytes_get_data(program, NULL), g_bytes_get_size(program));
}

char *default_image_fingerprint(const Config *config, GError **error)
{
    g_autofree char *recipe = digest_program(config, BUILDER, config->image_packages, error);
    return recipe ? digest_program(config, AGENT, recipe, error) : NULL;
}

static void unblock_signals(gpointer unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool run_builder(const Config *config, const char *output, ImageProgress report,
                        void *context, GError **error)
{
    g_autofree char *builder = g_build_filename(config->program_dir, BUILDER, NULL);
    char *arguments[] = { builder, (char *)output, config->image_packages, NULL };
    GPid pid;
    int progress;
    if (!g_spawn_async_with_pipes(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, unblock_signals,
                                  NULL, &pid, NULL, &progress, NULL, error))
        return false;

    g_autoptr(GString) complaints = g_string_new(NULL);
    FILE *lines = fdopen(progress, "r");
    for (char line[256]; fgets(line, sizeof line, lines);) {
        report(context, g_strchomp(line));
        if (!complaints->len && (g_str_has_prefix(line, "E: ")))
            g_string_printf(complaints, ": %s", line + strlen("E: "));
    }
    fclose(lines);

    int status = -1;
    waitpid(pid, &status, 0);
    return status == 0 || fail(error, ERROR_NODE, "cannot build the default image%s (see the log)",
                               complaints->str);
}

static char *ensure_built(const Config *config, ImageProgress report, void *context, GError **error)
{
    g_autofree char *recipe = digest_program(config, BUILDER, config->image_packages, error);
    g_autofree char *images = g_build_filename(config->cache_dir, "images", NULL);
    auto_fd int lock =
        recipe && directory_ensure(images, 0755, error) ? file_open(images, O_RDONLY, error) : -1;
    if (lock < 0)
        return NULL;

    /* Other daemons of this user share the cache. */
    g_autofree char *output = g_strdup_printf("%s/%.16s", images, recipe);
    if (!g_file_test(output, G_FILE_TEST_EXISTS) && flock(lock, LOCK_EX) == 0 &&
        !g_file_test(output, G_FILE_TEST_EXISTS) &&
        !run_builder(config, output, report, context, error))
        return NULL;
    return g_steal_pointer(&output);
}

static la_ssize_t append_bytes(struct archive *archive, void *bytes, const void *data, size_t size)
{
    g_byte_array_append(bytes, data, (guint)size);
    return (la_ssize_t)size;
}

/* With no `source`, adds a directory. */
static bool add_entry(struct archive *archive, const char *name, const char *source, GError **error)
{
    g_autoptr(GBytes) contents = source ? file_map(source, error) : g_bytes_new_static("", 0);
    if (!contents)
        return false;

    gsize size;
    const void *data = g_bytes_get_data(contents, &size);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, (source ? AE_IFREG : AE_IFDIR) | 0755);
    archive_entry_set_size(entry, (la_int64_t)size);
    bool added = archive_write_header(archive, entry) == ARCHIVE_OK &&
                 archive_write_data(archive, data, size) == (la_ssize_t)size;
    archive_entry_free(entry);
    return added || fail(error, ERROR_INTERNAL, "cannot add %s to the initramfs", name);
}

static bool add_directory(struct archive *archive, const char *image, const char *directory,
                          GError **error)
{
    g_autofree char *path = g_build_filename(image, directory, NULL);
    g_auto(GStrv) files = directory_list(path, error);
    bool added = files && add_entry(archive, directory, NULL, error);
    for (char **file = files; added && *file; file++) {
        g_autofree char *name = g_build_filename(directory, *file, NULL);
        g_autofree char *source = g_build_filename(image, name, NULL);
        added = add_entry(archive, name, source, error);
    }
    return added;
}

static GBytes *make_initramfs(const Config *config, const char *image, GError **error)
{
    g_autofree char *agent = g_build_filename(config->program_dir, AGENT, NULL);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct archive *archive = archive_write_new();
    archive_write_set_format_cpio_newc(archive);
    archive_write_open2(archive, bytes, NULL, append_bytes, NULL, NULL);
    bool made = add_entry(archive, "init", agent, error) &&
                add_directory(archive, image, "modules", error) &&
                add_directory(archive, image, "tools", error);
    archive_write_free(archive);
    return made ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

Checkpoint *default_image_import(Hypervisor *hypervisor, ImageProgress report, void *context,
                                 GError **error)
{
    g_autofree char *image = ensure_built(hypervisor->config, report, context, error);
    if (!image)
        return NULL;

    report(context, "Copying the image into the store");
    g_autofree char *kernel_path = g_build_filename(image, "kernel", NULL);
    g_autofree char *disk_path = g_build_filename(image, "root.ext4", NULL);
    g_autoptr(GBytes) kernel = file_map(kernel_path, error);
    g_autoptr(GBytes) initrd = kernel ? make_initramfs(hypervisor->config, image, error) : NULL;
    auto_fd int disk = initrd ? file_open(disk_path, O_RDONLY, error) : -1;
    g_autoptr(CheckpointWriter) writer =
        disk >= 0 ? writer_new(hypervisor->store, NULL, error) : NULL;
    if (!writer || !writer_put_bytes(writer, PART_KERNEL, kernel, error) ||
        !writer_put_bytes(writer, PART_INITRD, initrd, error) ||
        !image_disk_put(writer, disk, NULL, error))
        return NULL;

    g_autofree char *boot = machine_name_boot(kernel, initrd);
    Machine machine = hypervisor_machine(hypervisor, (MachineSize){ 0 }, boot);
    g_autofree char *description = machine_describe(&machine, false);
    return writer_finish(writer, description, NULL, error);
}
