/* Which checkpoints brought what a survey has found. */
#pragma once
#include "workspaced/history/audit/survey.h"

/* For each of the survey's suspects, a GPtrArray of the view's checkpoints: for each line that it
 * adds, the last that added it; or else the last that changed it as the rule looks for. None is
 * empty. */
GPtrArray *ws_blame(WsView *view, const WsSurvey *survey, const WsCheckpoint *from,
                    WsCheckpoint *to, GError **error);
