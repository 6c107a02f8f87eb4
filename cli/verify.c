#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/table.h"

#include <stdlib.h>

bool handle_verify(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "KIND", "kind" }, { "ID", "id" }, { "NAME", "name" }, { "PROBLEM", "message" }, { NULL },
    };
    Request request = { "POST", "/v1/host/verify", NULL, "Verifying", .is_repeatable = true };
    json_auto_t *findings = client_send(call->client, &request, error);
    if (!findings)
        return false;

    call->exit_code = record_flag(findings, "ok") ? EXIT_SUCCESS : EXIT_FAILURE;
    if (invocation_print_json(call, findings))
        return true;

    const json_t *problems = json_object_get(findings, "problems");
    size_t count = json_array_size(problems);
    g_autofree char *size = table_format_bytes(record_number(findings, "checked_bytes"));
    if (count)
        table_print(columns, problems);
    output_line("checked %s, and found %zu problem%s", size, count, count == 1 ? "" : "s");
    return true;
}
