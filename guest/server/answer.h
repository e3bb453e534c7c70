/* Answering a request of the host: with DONE, or with FAILED if @error is not NULL. */
#pragma once
#include "common/channel.h"

void ws_answer_and_hold(WsStream *stream, const GError *error);

/* The same, and closes @stream. */
void ws_answer(WsStream *stream, const GError *error);
