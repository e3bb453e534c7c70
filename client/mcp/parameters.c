#include "client/mcp/parameters.h"

#include "common/error.h"

static json_object *
new_schema(const char *type)
{
    json_object *schema = json_object_new_object();
    ws_json_set_string(schema, "type", type);
    return schema;
}

static json_object *
describe(const WsParameter *parameter)
{
    static const char *const types[] = {
        [WS_PARAMETER_TEXT] = "string",    [WS_PARAMETER_NAME] = "string",
        [WS_PARAMETER_CONTENT] = "string", [WS_PARAMETER_TEXTS] = "array",
        [WS_PARAMETER_NUMBER] = "integer", [WS_PARAMETER_FLAG] = "boolean",
    };
    json_object *schema = new_schema(types[parameter->type]);
    ws_json_set_string(schema, "description", parameter->description);
    if (parameter->type == WS_PARAMETER_TEXTS)
        json_object_object_add(schema, "items", new_schema("string"));
    if (parameter->type == WS_PARAMETER_NUMBER) {
        ws_json_set_int(schema, "minimum", parameter->min);
        ws_json_set_int(schema, "maximum", parameter->max);
    }
    return schema;
}

json_object *
ws_parameters_describe(const WsParameter *parameters)
{
    json_object *schema = new_schema("object");
    json_object *properties = json_object_new_object();
    json_object *required = json_object_new_array();
    for (; parameters->name != NULL; parameters++) {
        json_object_object_add(properties, parameters->name, describe(parameters));
        if (parameters->is_required)
            json_object_array_add(required, json_object_new_string(parameters->name));
    }
    json_object_object_add(schema, "properties", properties);
    json_object_object_add(schema, "required", required);
    ws_json_set_bool(schema, "additionalProperties", FALSE);
    return schema;
}

static void
try_to_read(WsJsonReader *reader, const WsParameter *parameter)
{
    const char *name = parameter->name;
    gboolean is_number =
        json_object_is_type(json_object_object_get(reader->object, name), json_type_int);
    if (parameter->is_required)
        ws_json_require(reader, name);
    if (parameter->type == WS_PARAMETER_NUMBER)
        ws_json_read_int(reader, name, parameter->min, parameter->max, 0);
    else if (parameter->type == WS_PARAMETER_FLAG)
        ws_json_read_bool(reader, name, FALSE);
    else if (parameter->type == WS_PARAMETER_TEXTS)
        g_strfreev(ws_json_read_strv(reader, name));
    else if (parameter->type == WS_PARAMETER_CONTENT)
        ws_json_read_member(reader, name, json_type_string);
    else if (parameter->type == WS_PARAMETER_NAME && is_number)
        ws_json_read_member(reader, name, json_type_int);
    else
        g_free(ws_json_read_string(reader, name));
}

gboolean
ws_parameters_check(const WsParameter *parameters, json_object *arguments, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(arguments);
    g_autoptr(GString) names = g_string_new(NULL);
    for (; parameters->name != NULL; parameters++) {
        try_to_read(&reader, parameters);
        g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", parameters->name);
    }
    ws_json_refuse_unread(&reader);
    g_autoptr(GError) mistake = NULL;
    return ws_json_reader_finish(&reader, &mistake) ||
           ws_fail(error, WS_ERROR_INVALID, "%.300s; this tool takes %s%s", mistake->message,
                   names->len > 0 ? "only: " : "no arguments", names->str);
}
