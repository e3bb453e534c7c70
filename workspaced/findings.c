#include "workspaced/findings.h"

#include <string.h>

#include "common/process.h"

static void
finding_free(gpointer data)
{
    WsFinding *finding = data;
    g_free(finding->name);
    g_free(finding->detail);
    g_free(finding->fix);
    g_free(finding);
}

GPtrArray *
ws_findings_new(void)
{
    return g_ptr_array_new_with_free_func(finding_free);
}

void
ws_findings_add(GPtrArray *findings, const char *name, WsVerdict verdict, const char *text)
{
    const char *split = verdict != WS_VERDICT_OK ? strstr(text, "; ") : NULL;
    WsFinding *finding = g_new(WsFinding, 1);
    *finding = (WsFinding){g_strdup(name), verdict,
                           split != NULL ? g_strndup(text, split - text) : g_strdup(text),
                           split != NULL ? g_strdup(split + 2) : NULL};
    g_ptr_array_add(findings, finding);
}

void
ws_findings_add_program(GPtrArray *findings, const char *program)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = ws_program_find(program, &error);
    g_autofree char *name = g_path_get_basename(program);
    ws_findings_add(findings, name, path != NULL ? WS_VERDICT_OK : WS_VERDICT_MISSING,
                    path != NULL ? path : error->message);
}
