#include "cli/commands.h"

#define MANY G_MAXUINT
#define TAKES(option) (G_GUINT64_CONSTANT(1) << OPTION_##option)
#define ALWAYS (TAKES(STATE_DIR) | TAKES(HELP) | TAKES(VERSION))
#define SESSION (TAKES(CWD) | TAKES(ENV))
#define SIZES (TAKES(VCPUS) | TAKES(RAM_MB) | TAKES(DISK_GB))
#define RUNS_PROGRAM .program_at = 1, .passes_exit_code = true

const Option options[N_OPTIONS] = {
    [OPTION_NAME] = { "name", "NAME", "Name the new sandbox: a-z, 0-9 and -" },
    [OPTION_VCPUS] = { "vcpus", "N", "Its processors" },
    [OPTION_RAM_MB] = { "ram-mb", "N", "Its memory, in MiB" },
    [OPTION_DISK_GB] = { "disk-gb", "N", "Its disk, in GiB" },
    [OPTION_IMAGE] = { "image", "NAME", "The image that it starts from" },
    [OPTION_FROM] = { "from", "SNAPSHOT", "Start from a snapshot: its id, or SANDBOX:NAME" },
    [OPTION_CWD] = { "cwd", "DIR", "The working directory in the sandbox" },
    [OPTION_ENV] = { "env", "KEY=VALUE", "Set a variable in the sandbox; may be repeated" },
    [OPTION_COUNT] = { "count", "N", "Make N copies of one instant" },
    [OPTION_COLD] = { "cold", NULL, "Drop the saved RAM and boot from the disk" },
    [OPTION_MOUNT] = { "mount", "DIR", "Show DIR at /mnt/host while attached", 'm' },
    [OPTION_OUTPUT] = { "output", "FILE", "Where to write the archive", 'o' },
    [OPTION_EXCLUDE] = { "exclude", "NAME", "Leave out all that is called NAME; may be repeated" },
    [OPTION_FILES_ONLY] = { "files-only", NULL, "Leave out the manifest, with the environment" },
    [OPTION_WHOLE_ROOT] = { "whole-root", NULL, "Include the files that are still the image's" },
    [OPTION_KEEP] = { "keep", "NAME", "Keep all that is called NAME; may be repeated" },
    [OPTION_DRY_RUN] = { "dry-run", NULL, "Only count what would be removed" },
    [OPTION_JSON] = { "json", NULL, "Print each result as a line of JSON" },
    [OPTION_STATE_DIR] = { "state-dir", "DIR", "Use the daemon that keeps its state in DIR" },
    [OPTION_HELP] = { "help", NULL, "Show this help", 'h' },
    [OPTION_VERSION] = { "version", NULL, "Print the version" },
};

/* clang-format off */
const Subcommand subcommands[] = {
    { "list", "", 0, 0, handle_list, TAKES(JSON),
      "List sandboxes" },
    { "create", "", 0, 0, handle_create,
      TAKES(NAME) | SIZES | TAKES(IMAGE) | TAKES(FROM) | SESSION | TAKES(MOUNT) | TAKES(JSON),
      "Make a running sandbox and print its id" },
    { "exec", "SANDBOX [--] COMMAND...", 2, MANY, handle_exec, SESSION | TAKES(MOUNT),
      "Run a command and pass its exit code on", RUNS_PROGRAM },
    { "shell", "SANDBOX [[--] COMMAND...]", 1, MANY, handle_shell, SESSION | TAKES(MOUNT),
      "Run a shell, or a command, on a terminal", RUNS_PROGRAM },
    { "try", "SANDBOX [--] COMMAND...", 2, MANY, handle_try, SESSION,
      "Run a command, and roll the sandbox back if it fails", RUNS_PROGRAM },
    { "cp", "SOURCE... DESTINATION", 2, MANY, handle_copy, 0,
      "Copy files in or out; write a sandbox's side as SANDBOX:PATH" },
    { "prune", "SANDBOX DIRECTORY [--] COMMAND...", 3, MANY, handle_prune,
      SESSION | TAKES(KEEP) | TAKES(DRY_RUN) | TAKES(JSON),
      "Remove the files under a directory that a command does not read", .program_at = 2 },
    { "fork", "SANDBOX", 1, 1, handle_fork, TAKES(NAME) | TAKES(COUNT) | TAKES(JSON),
      "Make running copies of a sandbox and print their ids" },
    { "stop", "SANDBOX...", 1, MANY, handle_stop, TAKES(JSON),
      "Hibernate sandboxes, keeping their RAM" },
    { "start", "SANDBOX...", 1, MANY, handle_start, TAKES(COLD) | TAKES(JSON),
      "Resume stopped sandboxes" },
    { "delete", "SANDBOX...", 1, MANY, handle_delete, TAKES(JSON),
      "Delete sandboxes and their snapshots" },

    { "snapshot create", "SANDBOX [NAME]", 1, 2, handle_snapshot_create, TAKES(JSON),
      "Save a sandbox's disk and RAM, and print the snapshot's id" },
    { "snapshot list", "[SANDBOX]", 0, 1, handle_snapshot_list, TAKES(JSON),
      "List snapshots, newest first" },
    { "snapshot save", "SANDBOX|SNAPSHOT", 1, 1, handle_snapshot_save,
      TAKES(OUTPUT) | TAKES(EXCLUDE) | TAKES(FILES_ONLY) | TAKES(WHOLE_ROOT),
      "Write the files and session to a .tar.gz, and print its path" },
    { "snapshot restore", "[SANDBOX] SNAPSHOT|FILE", 1, 2, handle_snapshot_restore,
      TAKES(NAME) | SIZES | TAKES(MOUNT) | TAKES(JSON),
      "Roll a sandbox back to a snapshot, or make a new one of a .tar.gz" },
    { "snapshot delete", "[SANDBOX] SNAPSHOT", 1, 2, handle_snapshot_delete, TAKES(JSON),
      "Delete a snapshot" },

    { "doctor", "", 0, 0, handle_doctor, TAKES(JSON),
      "Check this host and its daemon, and say how to mend them" },
    { NULL },
};
/* clang-format on */

bool subcommand_takes(const Subcommand *command, OptionId option)
{
    return (ALWAYS | (command ? command->options : 0)) >> option & 1;
}

bool subcommand_begins_with(const Subcommand *command, const char *words)
{
    size_t length = strlen(words);
    return strncmp(command->name, words, length) == 0 &&
           (!length || !command->name[length] || command->name[length] == ' ');
}
