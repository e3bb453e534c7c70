#include "snapshots/stream/input.h"

#include "snapshots/failure.h"

G_DECLARE_FINAL_TYPE(WsInput, ws_input, WS, INPUT, GInputStream)

struct _WsInput {
    GInputStream parent;
    guint64 size;
    guint64 position;
    WsInputFill fill;
    gpointer data;
    GDestroyNotify destroy;
};

G_DEFINE_TYPE(WsInput, ws_input, G_TYPE_INPUT_STREAM)

static gssize
read_some(GInputStream *stream, void *buffer, gsize size, GCancellable *cancellable, GError **error)
{
    WsInput *self = WS_INPUT(stream);
    size = MIN(size, self->size - self->position);
    if (!ws_check_cancelled(cancellable, error))
        return -1;
    if (size > 0 && !self->fill(self->data, self->position, buffer, size, error))
        return -1;
    self->position += size;
    return (gssize)size;
}

static void
finalize(GObject *object)
{
    WsInput *self = WS_INPUT(object);
    if (self->destroy != NULL)
        self->destroy(self->data);
    G_OBJECT_CLASS(ws_input_parent_class)->finalize(object);
}

static void
ws_input_class_init(WsInputClass *class)
{
    G_OBJECT_CLASS(class)->finalize = finalize;
    G_INPUT_STREAM_CLASS(class)->read_fn = read_some;
}

static void
ws_input_init(WsInput *self)
{
}

GInputStream *
ws_input_new(guint64 size, WsInputFill fill, gpointer data, GDestroyNotify destroy)
{
    WsInput *self = g_object_new(ws_input_get_type(), NULL);
    self->size = size;
    self->fill = fill;
    self->data = data;
    self->destroy = destroy;
    return G_INPUT_STREAM(self);
}

gboolean
ws_input_read(GInputStream *input, void *buffer, gsize size, GError **error)
{
    gsize count = 0;
    if (size > 0 && !g_input_stream_read_all(input, buffer, size, &count, NULL, error))
        return ws_adopt(error, WS_ERROR_CORRUPT);
    return count == size || ws_fail(error, WS_ERROR_CORRUPT, "a file's content ends early");
}
