/* The order in which Features are installed. That in which they were written has no part in it. */
#pragma once
#include "devcontainer/feature-set.h"

/* Sorts the steps of @set, by dependsOn, installsAfter, @query's order and their names. The error
 * for a cycle names its Features. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_feature_set_order(WsFeatureSet *set, const WsFeatureQuery *query, GError **error);

/* Compares two name=value, by name and then by value. */
int ws_feature_option_compare(const char *a, const char *b);
