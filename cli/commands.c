#include "cli/commands.h"

#define MANY G_MAXUINT
#define TAKES(option) (G_GUINT64_CONSTANT(1) << OPTION_##option)
#define ALWAYS (TAKES(STATE_DIR) | TAKES(HELP) | TAKES(VERSION))
#define SESSION (TAKES(CWD) | TAKES(ENV))
#define SIZES (TAKES(VCPUS) | TAKES(RAM_MB) | TAKES(DISK_GB))
#define RETENTION (TAKES(KEEP_LAST) | TAKES(MAX_AGE) | TAKES(ALSO_DELETE))
#define PUSHING (TAKES(AUTO_PUSH) | TAKES(NO_AUTO_PUSH))
#define POLICY (RETENTION | TAKES(SNAPSHOT_EVERY) | TAKES(IDLE_STOP) | PUSHING)
#define TRAITS (TAKES(NAME) | TAKES(NETWORK) | POLICY)
#define FOR_NEW_SANDBOX (TRAITS | SIZES)
#define LANDING (TAKES(NAME) | TAKES(COLD) | TAKES(STOPPED) | TAKES(INTO))
#define TAGS (TAKES(LABEL) | TAKES(PIN) | TAKES(EXPIRES))
#define RUNS_PROGRAM .program_at = 1, .passes_exit_code = true

G_STATIC_ASSERT(N_OPTIONS <= 64);

const Option options[N_OPTIONS] = {
    [OPTION_NAME] = { "name", "NAME", "Name the new sandbox: a-z, 0-9 and -" },
    [OPTION_VCPUS] = { "vcpus", "N", "Its processors" },
    [OPTION_RAM_MB] = { "ram-mb", "N", "Its memory, in MiB" },
    [OPTION_DISK_GB] = { "disk-gb", "N", "Its disk, in GiB" },
    [OPTION_IMAGE] = { "image", "NAME", "The image that it starts from" },
    [OPTION_FROM] = { "from", "SNAPSHOT", "Start from a snapshot: its id, or SANDBOX:NAME" },
    [OPTION_NETWORK] = { "network", "MODE", "Its network: outbound or none" },
    [OPTION_KEEP_LAST] = { "keep-last", "N", "Delete all but the last N snapshots; or off" },
    [OPTION_MAX_AGE] = { "max-age", "DURATION", "Delete snapshots older than, say, 7d; or off" },
    [OPTION_ALSO_DELETE] = { "also-delete", "KINDS",
                             "Let those two delete named,pinned ones; or none" },
    [OPTION_SNAPSHOT_EVERY] = { "snapshot-every", "DURATION",
                                "Take snapshots while it changes; or off" },
    [OPTION_IDLE_STOP] = { "idle-stop", "DURATION",
                           "Stop it once it has been idle so long; or off" },
    [OPTION_AUTO_PUSH] = { "auto-push", NULL, "Push each new snapshot to the bucket" },
    [OPTION_NO_AUTO_PUSH] = { "no-auto-push", NULL, "Push only when asked" },
    [OPTION_CWD] = { "cwd", "DIR", "The working directory in the sandbox" },
    [OPTION_ENV] = { "env", "KEY=VALUE", "Set a variable in the sandbox; may be repeated" },
    [OPTION_COUNT] = { "count", "N", "Make N copies of one instant" },
    [OPTION_COLD] = { "cold", NULL, "Drop the saved RAM and boot from the disk" },
    [OPTION_MOUNT] = { "mount", "DIR", "Show DIR at /mnt/host while attached", 'm' },
    [OPTION_OUTPUT] = { "output", "FILE", "Where to write it; - for stdout", 'o' },
    [OPTION_EXCLUDE] = { "exclude", "NAME", "Leave out all that is called NAME; may be repeated" },
    [OPTION_FILES_ONLY] = { "files-only", NULL, "Leave out the manifest, with the environment" },
    [OPTION_WHOLE_ROOT] = { "whole-root", NULL, "Include the files that are still the image's" },
    [OPTION_FULL] = { "full", NULL, "Save the whole snapshot, with its RAM, for 'snapshot load'" },
    [OPTION_DISK] = { "disk", NULL, "Save the snapshot's disk, as qcow2" },
    [OPTION_STOPPED] = { "stopped", NULL, "Leave the new sandbox stopped at the snapshot" },
    [OPTION_INTO] = { "into", "SANDBOX", "Add the snapshot to this sandbox, and make none" },
    [OPTION_VERIFY] = { "verify", NULL, "Read back what is there, and replace what is damaged" },
    [OPTION_REGION] = { "region", "NAME", "Only what the hosts of this region pushed" },
    [OPTION_KEEP] = { "keep", "NAME", "Keep all that is called NAME; may be repeated" },
    [OPTION_DRY_RUN] = { "dry-run", NULL, "Only count what would be removed" },
    [OPTION_LABEL] = { "label", "KEY=VALUE", "A snapshot's label; may be repeated" },
    [OPTION_UNLABEL] = { "unlabel", "KEY", "Remove a label; may be repeated" },
    [OPTION_PIN] = { "pin", NULL, "Keep it from expiring and from being deleted" },
    [OPTION_UNPIN] = { "unpin", NULL, "Remove the pin" },
    [OPTION_EXPIRES] = { "expires", "WHEN", "A duration such as 2h or 7d, a time, or never" },
    [OPTION_FORCE] = { "force", NULL, "Delete pinned snapshots too", 'f' },
    [OPTION_PATH] = { "path", "PATH", "Only this path in the sandbox, and what is under it" },
    [OPTION_PATCH] = { "patch", NULL, "Show how text files differ, as unified patches", 'p' },
    [OPTION_GOOD] = { "good", "SNAPSHOT", "Look no further back than this" },
    [OPTION_BAD] = { "bad", "SNAPSHOT", "Look among this and its ancestors" },
    [OPTION_TIMEOUT] = { "timeout", "DURATION", "Count a longer run as a failure" },
    [OPTION_BIND] = { "bind", "ADDRESS", "Listen there, and not on 127.0.0.1" },
    [OPTION_PACKAGES] = { "packages", "LIST", "Debian packages, with commas between them" },
    [OPTION_USERNAME] = { "username", "NAME", "For the registry; the password is read from stdin" },
    [OPTION_SCOPE] = { "scope", "SCOPE", "full (the default), read_only, sandboxes or fleet" },
    [OPTION_EMAIL] = { "email", "ADDRESS", "The member whom it is for, if not you" },
    [OPTION_ROLE] = { "role", "ROLE", "Make that member an owner or a member" },
    [OPTION_WORKSPACE] = { "workspace", "NAME", "Its workspace, which is made if it is new" },
    [OPTION_OPERATOR] = { "operator", NULL, "Let it manage the host and every workspace's keys" },
    [OPTION_LIMIT] = { "limit", "N", "Show the newest N, and not 100" },
    [OPTION_NO_BROWSER] = { "no-browser", NULL, "Only print the link" },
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
      FOR_NEW_SANDBOX | TAKES(IMAGE) | TAKES(FROM) | SESSION | TAKES(MOUNT) | TAKES(JSON),
      "Make a running sandbox and print its id" },
    { "update", "SANDBOX", 1, 1, handle_update, POLICY | TAKES(JSON),
      "Set a sandbox's retention rule, schedule, idle stop and pushing" },
    { "exec", "SANDBOX [--] COMMAND...", 2, MANY, handle_exec, SESSION | TAKES(MOUNT),
      "Run a command and pass its exit code on", RUNS_PROGRAM },
    { "shell", "SANDBOX [[--] COMMAND...]", 1, MANY, handle_shell, SESSION | TAKES(MOUNT),
      "Run a shell, or a command, on a terminal", RUNS_PROGRAM },
    { "try", "SANDBOX [--] COMMAND...", 2, MANY, handle_try, SESSION,
      "Run a command, and roll the sandbox back if it fails", RUNS_PROGRAM },
    { "cp", "SOURCE... DESTINATION", 2, MANY, handle_copy, 0,
      "Copy files in or out; write a sandbox's side as SANDBOX:PATH" },
    { "forward", "SANDBOX [LOCAL:]PORT...", 2, MANY, handle_forward, TAKES(BIND) | TAKES(JSON),
      "Lead ports of this host to servers in a sandbox" },
    { "prune", "SANDBOX DIRECTORY [--] COMMAND...", 3, MANY, handle_prune,
      SESSION | TAKES(KEEP) | TAKES(DRY_RUN) | TAKES(JSON),
      "Remove the files under a directory that a command does not read", .program_at = 2 },
    { "fork", "SANDBOX", 1, 1, handle_fork, TRAITS | TAKES(COUNT) | TAKES(JSON),
      "Make running copies of a sandbox and print their ids" },
    { "stop", "SANDBOX...", 1, MANY, handle_stop, TAKES(JSON),
      "Hibernate sandboxes, keeping their RAM" },
    { "start", "SANDBOX...", 1, MANY, handle_start, TAKES(COLD) | TAKES(JSON),
      "Resume stopped sandboxes" },
    { "delete", "SANDBOX...", 1, MANY, handle_delete, TAKES(FORCE) | TAKES(JSON),
      "Delete sandboxes and their snapshots" },
    { "df", "[SANDBOX]", 0, 1, handle_df, TAKES(JSON),
      "Show what deleting each sandbox or snapshot would free" },
    { "events", "[SANDBOX]", 0, 1, handle_events, TAKES(JSON),
      "Print changes to sandboxes and snapshots as they happen" },
    { "console", "[SANDBOX]", 0, 1, handle_console, TAKES(NO_BROWSER) | TAKES(JSON),
      "Open the web console signed in, and print the link" },

    { "snapshot create", "SANDBOX [NAME]", 1, 2, handle_snapshot_create, TAGS | TAKES(JSON),
      "Save a sandbox's disk and RAM, and print the snapshot's id" },
    { "snapshot list", "[SANDBOX]", 0, 1, handle_snapshot_list, TAKES(LABEL) | TAKES(JSON),
      "List snapshots, newest first" },
    { "snapshot tree", "SANDBOX", 1, 1, handle_snapshot_tree, TAKES(JSON),
      "Draw a sandbox's branching history, and where it stands" },
    { "snapshot update", "[SANDBOX] SNAPSHOT", 1, 2, handle_snapshot_update,
      TAGS | TAKES(UNLABEL) | TAKES(UNPIN) | TAKES(JSON),
      "Change a snapshot's labels, pin or expiry" },
    { "snapshot diff", "[SANDBOX] SNAPSHOT [OTHER]", 1, 3, handle_snapshot_diff,
      TAKES(PATH) | TAKES(PATCH) | TAKES(JSON),
      "Show what has changed since a snapshot, or between two" },
    { "snapshot ls", "[SANDBOX] SNAPSHOT [PATH]", 1, 3, handle_snapshot_ls, TAKES(JSON),
      "List a directory in a snapshot" },
    { "snapshot cat", "[SANDBOX] SNAPSHOT PATH...", 2, MANY, handle_snapshot_cat, 0,
      "Print files of a snapshot" },
    { "snapshot bisect", "SANDBOX [--] COMMAND...", 2, MANY, handle_snapshot_bisect,
      TAKES(GOOD) | TAKES(BAD) | TAKES(TIMEOUT) | TAKES(NETWORK) | SESSION | TAKES(JSON),
      "Find the first snapshot in which a command fails", .program_at = 1 },
    { "snapshot save", "[SANDBOX] [SNAPSHOT]", 1, 2, handle_snapshot_save,
      TAKES(OUTPUT) | TAKES(EXCLUDE) | TAKES(FILES_ONLY) | TAKES(WHOLE_ROOT) | TAKES(FULL) |
      TAKES(DISK),
      "Write the files, the disk or all of a snapshot to a file" },
    { "snapshot load", "FILE", 1, 1, handle_snapshot_load, LANDING | TAKES(JSON),
      "Make a sandbox of a file from 'save --full', or of stdin (-)" },
    { "snapshot push", "[SANDBOX] SNAPSHOT", 1, 2, handle_snapshot_push,
      TAKES(VERIFY) | TAKES(JSON),
      "Send a snapshot to the bucket, and print its id there" },
    { "snapshot pull", "[SANDBOX] SNAPSHOT", 1, 2, handle_snapshot_pull, LANDING | TAKES(JSON),
      "Make a sandbox of a snapshot in the bucket, and print its id" },
    { "snapshot restore", "[SANDBOX] SNAPSHOT|FILE", 1, 2, handle_snapshot_restore,
      TAKES(PATH) | FOR_NEW_SANDBOX | TAKES(MOUNT) | TAKES(JSON),
      "Roll a sandbox or a path back, or make a new sandbox of a .tar.gz" },
    { "snapshot delete", "[SANDBOX] SNAPSHOT", 1, 2, handle_snapshot_delete,
      TAKES(FORCE) | TAKES(JSON),
      "Delete a snapshot" },

    { "bucket list", "[SANDBOX]", 0, 1, handle_bucket_list, TAKES(JSON),
      "List the snapshots in the bucket, newest first" },
    { "bucket delete", "[SANDBOX] SNAPSHOT", 1, 2, handle_bucket_delete, TAKES(JSON),
      "Remove a snapshot from the bucket" },
    { "bucket recover", "", 0, 0, handle_bucket_recover, TAKES(REGION) | TAKES(JSON),
      "Pull all that this host lacks, into stopped sandboxes" },

    { "image import", "FILE|REFERENCE [NAME]", 1, 2, handle_image_import,
      TAKES(USERNAME) | TAKES(JSON),
      "Add a container image from an archive, stdin (-) or a registry" },
    { "image build", "NAME", 1, 1, handle_image_build, TAKES(PACKAGES) | TAKES(JSON),
      "Add a Debian image with more packages" },
    { "image commit", "[SANDBOX] SNAPSHOT NAME", 2, 3, handle_image_commit, TAKES(JSON),
      "Make a template of a snapshot, running processes included" },
    { "image list", "", 0, 0, handle_image_list, TAKES(JSON),
      "List images" },
    { "image delete", "IMAGE...", 1, MANY, handle_image_delete, TAKES(JSON),
      "Delete images; their sandboxes go on" },

    { "key create", "[NAME]", 0, 1, handle_key_create,
      TAKES(SCOPE) | TAKES(EXPIRES) | TAKES(EMAIL) | TAKES(ROLE) | TAKES(WORKSPACE) |
      TAKES(OPERATOR) | TAKES(JSON),
      "Make an API key, and print it this once" },
    { "key list", "", 0, 0, handle_key_list, TAKES(JSON),
      "List the keys that you may revoke" },
    { "key revoke", "KEY...", 1, MANY, handle_key_revoke, TAKES(JSON),
      "Revoke keys, and end their connections" },
    { "audit", "", 0, 0, handle_audit, TAKES(LIMIT) | TAKES(JSON),
      "Show who did what, newest first" },

    { "verify", "", 0, 0, handle_verify, TAKES(JSON),
      "Check the database and every stored page" },
    { "backup", "DIR", 1, 1, handle_backup, TAKES(JSON),
      "Copy the daemon's state to a directory that a daemon can start on" },
    { "doctor", "", 0, 0, handle_doctor, TAKES(JSON),
      "Check this host and its daemon, and say how to mend them" },
    { NULL },
};
/* clang-format on */

bool option_is_for_new_sandbox(OptionId option)
{
    return FOR_NEW_SANDBOX >> option & 1;
}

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
