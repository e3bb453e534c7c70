/* A plan as a table, for `workspace plan`. */
#pragma once
#include "devcontainer/plan.h"

void ws_print_plan(const WsPlan *plan);
