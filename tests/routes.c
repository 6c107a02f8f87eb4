/* Prints the daemon's route table as JSON, for the tests that walk it. */
#include "api/routes.h"

int main(void)
{
    json_auto_t *table = json_array();
    for (const Route *route = routes; route < routes + n_routes; route++)
        json_array_append_new(table, json_pack("{s:s, s:s, s:s, s:s, s:b}", "action", route->action,
                                               "method", route->method, "path", route->path,
                                               "fields", route->fields ? route->fields : "",
                                               "public", route->access & ACCESS_PUBLIC));
    return json_dumpf(table, stdout, 0) != 0;
}
