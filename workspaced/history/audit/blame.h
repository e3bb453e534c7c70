/* Which checkpoints brought what a survey has found. */
#pragma once
#include "workspaced/history/audit/survey.h"

/* @from is NULL for the image. For each of the survey's suspects, a GPtrArray of the view's
 * checkpoints: for each line that it adds, the last that added it; or else the last that changed it
 * as the rule looks for. It is empty only for a suspect with no lines that turns out to be none. */
GPtrArray *ws_blame(WsView *view, const WsSurvey *survey, const WsCheckpoint *from,
                    WsCheckpoint *to, GError **error);
