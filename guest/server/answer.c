#include "guest/server/answer.h"

void
ws_answer_and_hold(WsStream *stream, const GError *error)
{
    if (error != NULL)
        ws_stream_send(stream, WS_MESSAGE_FAILED, ws_failure_encode(error));
    else
        ws_stream_send(stream, WS_MESSAGE_DONE, NULL);
}

void
ws_answer(WsStream *stream, const GError *error)
{
    ws_answer_and_hold(stream, error);
    ws_stream_close(stream);
}
