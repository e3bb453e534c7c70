/* Draws a tree in lanes, one row at a time from its root. Nodes are numbers above 0. */
#pragma once
#include <glib.h>

typedef struct WsGraph WsGraph;

WsGraph *ws_graph_new(void);
void ws_graph_free(WsGraph *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGraph, ws_graph_free)

/* The row of @node, with @mark in its lane. */
char *ws_graph_draw_node(WsGraph *self, gint64 node, char mark);

/* The next three go on from the node that was drawn last. This one gives the row that opens a lane
 * for @child, or that leads out of the picture if @child is 0. */
char *ws_graph_draw_branch(WsGraph *self, gint64 child);

/* A row that only continues the lanes. */
char *ws_graph_draw_lanes(const WsGraph *self);

/* Leaves the node's own lane to @child, or ends it if @child is 0. */
void ws_graph_continue(WsGraph *self, gint64 child);
