/* What the command line may say. The help and the bash completion are made from these tables. */
#pragma once

#include "daemon/util/error.h"

typedef enum {
    OPTION_NAME,
    OPTION_VCPUS,
    OPTION_RAM_MB,
    OPTION_DISK_GB,
    OPTION_IMAGE,
    OPTION_FROM,
    OPTION_NETWORK,
    OPTION_KEEP_LAST,
    OPTION_MAX_AGE,
    OPTION_ALSO_DELETE,
    OPTION_SNAPSHOT_EVERY,
    OPTION_IDLE_STOP,
    OPTION_AUTO_PUSH,
    OPTION_NO_AUTO_PUSH,
    OPTION_CWD,
    OPTION_ENV,
    OPTION_COUNT,
    OPTION_COLD,
    OPTION_MOUNT,
    OPTION_OUTPUT,
    OPTION_EXCLUDE,
    OPTION_FILES_ONLY,
    OPTION_WHOLE_ROOT,
    OPTION_FULL,
    OPTION_DISK,
    OPTION_STOPPED,
    OPTION_INTO,
    OPTION_VERIFY,
    OPTION_REGION,
    OPTION_KEEP,
    OPTION_DRY_RUN,
    OPTION_LABEL,
    OPTION_UNLABEL,
    OPTION_PIN,
    OPTION_UNPIN,
    OPTION_EXPIRES,
    OPTION_FORCE,
    OPTION_PATH,
    OPTION_PATCH,
    OPTION_GOOD,
    OPTION_BAD,
    OPTION_TIMEOUT,
    OPTION_BIND,
    OPTION_PACKAGES,
    OPTION_USERNAME,
    OPTION_SCOPE,
    OPTION_EMAIL,
    OPTION_ROLE,
    OPTION_WORKSPACE,
    OPTION_OPERATOR,
    OPTION_LIMIT,
    OPTION_NO_BROWSER,
    OPTION_JSON,
    OPTION_STATE_DIR,
    OPTION_HELP,
    OPTION_VERSION,
    N_OPTIONS,
} OptionId;

typedef struct {
    const char *name;
    const char *label; /* of its value; NULL for a flag */
    const char *help;
    char letter; /* its short form, if any */
} Option;

extern const Option options[N_OPTIONS];

bool option_is_for_new_sandbox(OptionId option);

typedef struct Invocation Invocation;
typedef bool Handler(Invocation *call, GError **error);

typedef struct {
    const char *name; /* one word or two */
    const char *operands;
    guint min_operands;
    guint max_operands;
    Handler *handle;
    guint64 options; /* a bit for each, beyond those that all commands take */
    const char *summary;
    guint program_at; /* the operand from which the words are the guest's; 0 for none */
    bool passes_exit_code;
} Subcommand;

/* Ends with one that has no name. */
extern const Subcommand subcommands[];

/* With no command, whether all of them do. */
bool subcommand_takes(const Subcommand *command, OptionId option);

/* Whether `words` are the command's name, or the start of it. */
bool subcommand_begins_with(const Subcommand *command, const char *words);

Handler handle_list, handle_create, handle_update, handle_fork, handle_stop, handle_start;
Handler handle_delete, handle_exec, handle_shell, handle_try, handle_copy, handle_prune;
Handler handle_forward, handle_df, handle_events, handle_console;
Handler handle_snapshot_create, handle_snapshot_list, handle_snapshot_tree, handle_snapshot_update;
Handler handle_snapshot_diff, handle_snapshot_ls, handle_snapshot_cat, handle_snapshot_bisect;
Handler handle_snapshot_save, handle_snapshot_restore, handle_snapshot_delete;
Handler handle_snapshot_load, handle_snapshot_push, handle_snapshot_pull;
Handler handle_bucket_list, handle_bucket_delete, handle_bucket_recover;
Handler handle_image_import, handle_image_build, handle_image_commit, handle_image_list;
Handler handle_image_delete, handle_key_create, handle_key_list, handle_key_revoke;
Handler handle_audit, handle_verify, handle_backup, handle_doctor;
