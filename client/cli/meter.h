/* Shows progress on stderr: a line for each step, with a bar if that is a terminal. */
#pragma once
#include "common/progress.h"

typedef struct WsMeter WsMeter;

WsMeter *ws_meter_new(void);

/* One that shows nothing, and passes all on to @progress. */
WsMeter *ws_meter_new_relay(const WsProgress *progress);

void ws_meter_free(WsMeter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMeter, ws_meter_free)

const WsProgress *ws_meter_progress(WsMeter *meter);

/* Leaves the cursor at the start of an empty line. */
void ws_meter_end_line(WsMeter *meter);
