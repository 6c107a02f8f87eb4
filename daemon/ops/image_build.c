/* The host only downloads the packages. Their scripts run in a throwaway VM of the default image,
 * which has no network, and whose disk becomes the new image. */
#include "daemon/image/sentinel.h"
#include "daemon/ops/image_job.h"
#include "daemon/util/io.h"

#include <unistd.h>

#define BUILDER_RAM_MB 1024
#define TIMEOUT_MS (INT64_C(2) * 3600 * 1000)

/* Beside what the packages declare, for what their scripts make. */
#define SPARE_GB 2

static const char read_status[] = "gzip --fast </var/lib/dpkg/status";

/* A failure's last words go to stdout, since only the start of a long output is kept. */
static const char install[] =
    "mkdir /packages && tar --extract --directory /packages\n"
    "printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d\n"
    "DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \\\n"
    "    -o Dpkg::Options::=--force-unsafe-io -o Dpkg::Use-Pty=false \\\n"
    "    $(find /packages -name '*.deb') >/run/log 2>&1 || { tail -c 600 /run/log; exit 1; }\n"
    "rm -r /packages /usr/sbin/policy-rc.d && apt-get clean\n"
    "sync && fstrim / && fsfreeze --freeze /\n";

typedef struct {
    Service *service;
    MachineSize size;
    Admission *admission;
    Checkpoint *booted;
    Vm *vm;
} Builder;

static void builder_clear(Builder *builder)
{
    g_clear_pointer(&builder->vm, vm_destroy);
    g_clear_pointer(&builder->booted, checkpoint_release);
    g_clear_pointer(&builder->admission, admission_release);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Builder, builder_clear)

static bool builder_start(Builder *builder, uint64_t more_bytes, GError **error)
{
    Service *service = builder->service;
    g_autoptr(Checkpoint) base = default_image_open(service, error);
    g_autoptr(Image) image = base ? db_image_get(service->db, NULL, DEFAULT_IMAGE, error) : NULL;
    if (!image)
        return false;

    uint64_t bytes = base->manifest.parts[PART_DISK].bytes + more_bytes;
    builder->size = (MachineSize){ 1, BUILDER_RAM_MB, (int)(bytes / GIB) + SPARE_GB };
    return (builder->admission = admission_request(service, 1, error)) &&
           (builder->booted = booted_image(service, image, builder->size, error)) &&
           (builder->vm = bring_up(service, builder->booted, "builder", error));
}

static ExecResult *builder_run(const Builder *builder, const char *script, GBytes *input,
                               GError **error)
{
    Command command = { PROGRAM_ARGV, "/", (char *[]){ "sh", "-ec", (char *)script, NULL } };
    Sentinel *sentinel = sentinel_post(builder->vm, image_permit(builder->service));
    g_autoptr(Stream) stream = channel_run(vm_channel(builder->vm), &command, error);
    g_autoptr(ExecResult) result = stream ? exec_collect(stream, input, TIMEOUT_MS, error) : NULL;
    sentinel_dismiss(sentinel, error);
    if (!result || (!result->timed_out && result->exit.status == 0))
        return g_steal_pointer(&result);

    const Output *said = result->out.bytes->len ? &result->out : &result->err;
    g_autofree char *shown = g_strescape(g_strstrip(said->bytes->str), "\"");
    fail(error, ERROR_NODE, "cannot install the packages: %.1000s",
         result->timed_out ? "it took too long" : shown);
    return NULL;
}

static bool note_installed_packages(ImageJob *job, GError **error)
{
    g_auto(Builder) builder = { job->service };
    g_autoptr(ExecResult) status =
        builder_start(&builder, 0, error) ? builder_run(&builder, read_status, NULL, error) : NULL;
    auto_fd int fd = status ? workshop_create(job->workshop, "status.gz", error) : -1;
    return fd >= 0 && (io_write(fd, status->out.bytes->str, status->out.bytes->len) ||
                       fail_errno(error, "cannot keep the list of installed packages"));
}

static bool read_needed_bytes(const ImageJob *job, uint64_t *bytes, GError **error)
{
    char megabytes[8] = "";
    auto_fd int fd = workshop_open(job->workshop, "megabytes", error);
    if (fd < 0)
        return false;
    if (read(fd, megabytes, sizeof megabytes - 1) < 0)
        return fail_errno(error, "cannot read the size of the packages");
    *bytes = g_ascii_strtoull(megabytes, NULL, 10) * MIB;
    return true;
}

static Checkpoint *install_packages(ImageJob *job, GError **error)
{
    uint64_t bytes;
    g_auto(Builder) builder = { job->service };
    g_autoptr(GBytes) packages = workshop_map(job->workshop, "packages.tar", error);
    if (!packages || !read_needed_bytes(job, &bytes, error) ||
        !builder_start(&builder, bytes, error))
        return NULL;
    g_autoptr(ExecResult) installed = builder_run(&builder, install, packages, error);
    if (!installed)
        return NULL;

    Hypervisor *hypervisor = job->service->hypervisor;
    VmRecord dead = vm_next_record(builder.vm);
    vm_kill(g_steal_pointer(&builder.vm));
    Checkpoint *disk = vm_rescue_disk(hypervisor, builder.booted, &dead, builder.size, error);
    vm_remove_layers(hypervisor, &dead);
    return disk;
}

Image *image_build(Service *service, const Caller *caller, const char *name, GStrv packages,
                   GError **error)
{
    g_autofree char *list = g_strjoinv(" ", packages);
    g_autoptr(ImageJob) job = image_job_new(service, caller, error);
    if (!job || !image_job_begin(job, name, error) || !note_installed_packages(job, error) ||
        !workshop_run(job->workshop, &(Script){ "fetch-packages", list, .uses_apt = true }, error))
        return NULL;

    g_autoptr(Checkpoint) disk = install_packages(job, error);
    Image pattern = { .name = (char *)name, .kind = IMAGE_BUILT, .source = list };
    return disk ? image_record(service, caller, pattern, disk, error) : NULL;
}
