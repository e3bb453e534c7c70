/* What `workspace doctor` reports. */
#pragma once
#include <glib.h>

typedef enum {
    WS_VERDICT_OK,
    WS_VERDICT_WARNING,
    WS_VERDICT_MISSING
} WsVerdict;

typedef struct {
    char *name;
    WsVerdict verdict;
    char *detail;
    char *fix; /* or NULL */
} WsFinding;

/* An empty array that owns its WsFindings. */
GPtrArray *ws_findings_new(void);

/* @text is worded as this project's errors are: "what is so", then perhaps "; what to do". */
void ws_findings_add(GPtrArray *findings, const char *name, WsVerdict verdict, const char *text);

/* Looks for @program as ws_program_find() does. */
void ws_findings_add_program(GPtrArray *findings, const char *program);
