#include "client/cli/findings.h"

#include "client/cli/print.h"

static void
add_finding(GString *out, json_object *finding)
{
    g_auto(WsJsonReader) reader = ws_json_reader(finding);
    g_autofree char *change = ws_print_field(finding, "change");
    g_autofree char *path = ws_print_field(finding, "path");
    g_autofree char *rule = ws_print_field(finding, "rule");
    g_autofree char *why = ws_print_field(finding, "why");
    gint64 others = ws_json_read_int(&reader, "count", 1, G_MAXINT64, 1) - 1;
    g_string_append_printf(out, "  %-9s %s", change, path);
    if (others > 0)
        g_string_append_printf(out, " and %" G_GINT64_FORMAT " more", others);
    g_string_append_printf(out, "  (%s: %s)\n", rule, why);
}

void
ws_describe_findings(GString *out, json_object *findings)
{
    g_autofree char *last = NULL;
    for (gsize i = 0; i < json_object_array_length(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        g_autofree char *number = ws_print_field(finding, "checkpoint");
        g_autofree char *message = ws_print_label(finding);
        gboolean is_packaged = json_object_get_boolean(json_object_object_get(finding, "packaged"));
        char *heading =
            g_strdup_printf("Checkpoint %s%s%s%s", number,
                            is_packaged ? ", in Debian packages or container images" : "",
                            *message != '\0' ? ": " : "", message);
        if (g_strcmp0(heading, last) != 0)
            g_string_append_printf(out, "%s\n", heading);
        g_free(last);
        last = heading;
        add_finding(out, finding);
    }
}
