#include "client/cli/graph.h"

struct WsGraph {
    GArray *lanes; /* the node that each leads to, or 0 */
    guint current;
};

WsGraph *
ws_graph_new(void)
{
    return g_memdup2(&(WsGraph){g_array_new(FALSE, TRUE, sizeof(gint64)), 0}, sizeof(WsGraph));
}

void
ws_graph_free(WsGraph *self)
{
    g_array_unref(self->lanes);
    g_free(self);
}

static gint64 *
lane_at(const WsGraph *self, guint index)
{
    return &g_array_index(self->lanes, gint64, index);
}

/* The first from @start on that leads to @node; a new one if there is none. */
static guint
find_lane(WsGraph *self, gint64 node, guint start)
{
    while (start < self->lanes->len && *lane_at(self, start) != node)
        start++;
    g_array_set_size(self->lanes, MAX(self->lanes->len, start + 1));
    return start;
}

static GString *
draw(const WsGraph *self)
{
    GString *row = g_string_new(NULL);
    for (guint i = 0; i < self->lanes->len; i++)
        g_string_append(row, *lane_at(self, i) != 0 ? "| " : "  ");
    return row;
}

static char *
finish(GString *row)
{
    return g_strchomp(g_string_free(row, FALSE));
}

char *
ws_graph_draw_node(WsGraph *self, gint64 node, char mark)
{
    self->current = find_lane(self, node, 0);
    *lane_at(self, self->current) = node;
    GString *row = draw(self);
    row->str[2 * (gsize)self->current] = mark;
    return finish(row);
}

char *
ws_graph_draw_branch(WsGraph *self, gint64 child)
{
    gsize lane = find_lane(self, 0, self->current + 1);
    GString *row = draw(self);
    for (gsize at = 2 * (gsize)self->current; at < 2 * lane; at++) {
        if (row->str[at] == ' ')
            row->str[at] = '-';
    }
    row->str[2 * (gsize)self->current] = '+';
    row->str[2 * lane] = child != 0 ? '.' : '>';
    *lane_at(self, lane) = child;
    return finish(row);
}

char *
ws_graph_draw_lanes(const WsGraph *self)
{
    return finish(draw(self));
}

void
ws_graph_continue(WsGraph *self, gint64 child)
{
    *lane_at(self, self->current) = child;
}
