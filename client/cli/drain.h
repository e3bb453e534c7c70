/* How `daemon drain` shows its result. */
#pragma once
#include "common/json.h"

void ws_drain_print(json_object *result);
gboolean ws_drain_has_failure(json_object *result);
