/* JSON-RPC 2.0, one message or batch on each line. For one thread. */
#pragma once
#include "common/json.h"

#define WS_RPC_MAX_LINE_MIB 8

typedef enum {
    WS_RPC_NOT_JSON = -32700,
    WS_RPC_BAD_REQUEST = -32600,
    WS_RPC_NO_METHOD = -32601,
    WS_RPC_BAD_PARAMS = -32602,
} WsRpcError;

/* The duty to answer one request. Each of the three functions below ends it. */
typedef struct WsRpcReply WsRpcReply;

/* Takes @result. */
void ws_rpc_answer(WsRpcReply *reply, json_object *result);
void ws_rpc_refuse(WsRpcReply *reply, WsRpcError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void ws_rpc_drop(WsRpcReply *reply);

json_object *ws_rpc_id(const WsRpcReply *reply);

typedef struct {
    /* @params is an object or NULL, and borrowed. @reply is NULL for a notification. */
    void (*receive)(const char *method, json_object *params, WsRpcReply *reply, gpointer data);

    /* @line includes its newline. */
    void (*send)(const char *line, gpointer data);
    gpointer data;
} WsRpc;

/* Takes a line as WsLines gives it, with a WsRpc as @data. What is malformed is answered here. */
void ws_rpc_take_line(const GString *line, gboolean is_cut, gpointer data);

/* Takes @params. */
void ws_rpc_notify(const WsRpc *rpc, const char *method, json_object *params);
