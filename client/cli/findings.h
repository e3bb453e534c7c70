/* What an audit has found, as text. */
#pragma once
#include "common/json.h"

/* Appends a line for each of the array @findings, under one for its checkpoint. */
void ws_describe_findings(GString *out, json_object *findings);
