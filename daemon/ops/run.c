/* Commands, and the session that they run in. */
#include "daemon/ops/internal.h"
#include "daemon/util/environment.h"

Stream *run_in_session(Channel *channel, const Session *session, const Command *command,
                       GError **error)
{
    g_autofree char *directory =
        command->directory && g_path_is_absolute(command->directory)
            ? g_strdup(command->directory)
            : g_build_filename(session->directory, command->directory, NULL);
    g_auto(GStrv) environment =
        environment_overlay(g_strdupv(session->environment), command->environment);

    Command within = *command;
    within.directory = directory;
    within.environment = environment;
    return channel_run(channel, &within, error);
}

Stream *sandbox_run(Service *service, const Caller *caller, const char *id, const Command *command,
                    GError **error)
{
    g_autoptr(Lease) lease = lease_acquire(service, caller, id, STATUS_BIT(STATUS_RUNNING), error);
    if (!lease)
        return NULL;

    lease->seat->at_snapshot = false;
    return run_in_session(vm_channel(lease_vm(lease)), &lease->sandbox->session, command, error);
}
