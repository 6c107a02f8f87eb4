/* Draws a history from its start down. The sandbox's own line stays at the left edge, and
 * elsewhere the largest branch keeps its parent's column, so n snapshots need log n columns. */
#include "cli/history.h"
#include "cli/invocation.h"
#include "cli/table.h"
#include "cli/tags.h"

typedef struct Node {
    json_t *record;
    char mark;
    size_t weight;     /* it and all that descends from it */
    GSList *children;  /* oldest first */
    struct Node *heir; /* the child that goes on in its column */
} Node;

static void adopt(Node *parent, Node *child)
{
    parent->children = g_slist_prepend(parent->children, child);
    parent->weight += child->weight;
    if (!parent->heir || child->weight > parent->heir->weight)
        parent->heir = child;
}

static void draw(const Node *node, const char *margin, json_t *rows)
{
    g_autofree char *inner = g_strconcat(margin, "| ", NULL);
    g_autofree char *fork = g_strdup(margin);
    if (*fork)
        fork[strlen(fork) - 1] = '-';

    for (const char *lead = fork; node; node = node->heir, lead = margin) {
        json_object_set_new(
            node->record, "history",
            json_sprintf("%s%c %s", lead, node->mark, record_text(node->record, "name")));
        json_array_append(rows, node->record);
        for (const GSList *child = node->children; child; child = child->next)
            if (child->data != node->heir)
                draw(child->data, inner, rows);
    }
}

static json_t *lay_out(const History *history)
{
    size_t count = json_array_size(history->snapshots);
    json_auto_t *beginning = json_pack("{s:s, s:s}", "name", "(start)", "created_at",
                                       record_text(history->sandbox, "created_at"));
    json_auto_t *present = json_pack(
        "{s:o}", "name", json_sprintf("(now, %s)", record_text(history->sandbox, "status")));
    Node start = { beginning, 'o' };
    Node now = { present, '@', .weight = count + 1 };

    g_autofree Node *nodes = g_new(Node, count);
    g_autoptr(GHashTable) by_record = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(by_record, NULL, &start);
    for (size_t i = 0; i < count; i++) {
        nodes[i] = (Node){ json_array_get(history->snapshots, i), '*', .weight = 1 };
        g_hash_table_insert(by_record, nodes[i].record, &nodes[i]);
    }

    adopt(g_hash_table_lookup(by_record, history_head(history)), &now);
    for (size_t i = 0; i < count; i++)
        adopt(g_hash_table_lookup(by_record, history_parent(history, nodes[i].record)), &nodes[i]);

    json_t *rows = json_array();
    draw(&start, "", rows);
    g_slist_free(start.children);
    for (size_t i = 0; i < count; i++)
        g_slist_free(nodes[i].children);
    return rows;
}

bool handle_snapshot_tree(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "HISTORY", "history" },
        { "ID", "id" },
        { "SIZE", "size_bytes", table_format_bytes },
        { "CREATED", "created_at" },
        { "NOTES", .describe = tags_describe_notes, .is_optional = true },
        { "LABELS", .describe = tags_describe_labels, .is_optional = true },
        { NULL },
    };
    g_auto(History) history = { 0 };
    if (!history_read(&history, call->client, invocation_operand(call, 0), error))
        return false;

    json_auto_t *whole =
        json_pack("{s:O, s:O?}", "sandbox", history.sandbox, "snapshots", history.snapshots);
    if (!invocation_print_json(call, whole)) {
        json_auto_t *rows = lay_out(&history);
        table_print(columns, rows);
    }
    return true;
}
