/* Plans for tests. In the text of a config or label, ' stands for ", to spare the backslashes. */
#pragma once
#include "tests/unit/unit.h"

#include "devcontainer/plan.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* @text with its quotes made double. */
char *requote(const char *text);

/* The plan for the file c.json in /home/me/app, unless @input says otherwise. */
WsPlan *try_plan(const char *config, WsPlanInput input, GError **error);

/* The same for a config that must be accepted. plan_of() gives --image, so it needs no image. */
WsPlan *plan_with(const char *config, WsPlanInput input);
WsPlan *plan_of(const char *config);

void apply_label(WsPlan *plan, const char *label);

/* Asserts that @config fails with @code, and a message that starts with @start. */
void assert_refused(const char *config, WsErrorCode code, const char *start);

/* Asserts that the warnings start with each of @starts, in order, and that there are no others. */
void assert_warnings(const WsPlan *plan, const char *const *starts);

/* @expected is the entries, parted by spaces. */
void assert_environment(const WsPlan *plan, const char *const *defaults, const char *expected);

/* In @expected, "; " parts steps, " & " commands and | words. A label is followed by ": ". */
void assert_hook(const WsPlan *plan, WsHook hook, const char *expected);

/* @expected is the items, parted by |. */
void assert_items(GStrv list, const char *expected);

/* @expected is KIND:PLACE:TARGET[:ro] for each, parted by spaces, with # for a hash. */
void assert_mounted(const WsPlan *plan, const char *expected);

/* Asserts that the plan for @config has a refusal, which starts with @start and is a warning. */
void assert_refusal(const char *config, const char *start);

/* @plan as it is after being stored, which must lose nothing. */
WsPlan *store_and_load(const WsPlan *plan);

/* @text, @count times over. */
char *repeat(const char *text, guint count);
