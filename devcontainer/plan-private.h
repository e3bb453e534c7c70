/* What the parts of this library that fill in a plan share. */
#pragma once
#include "devcontainer/plan.h"

#define WS_PLAN_MAX_WARNINGS 100

/* A plan with no strings, whose lists are empty. */
WsPlan *ws_plan_new_empty(void);

/* Adds and takes @warning. Past WS_PLAN_MAX_WARNINGS, one last warning stands for the rest. */
void ws_plan_take_warning(WsPlan *plan, char *warning);
