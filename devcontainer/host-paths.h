/* Paths on the host, as a config names them. All of it is lexical: no file is looked at. A source
 * that is no folder on the host, such as a URL, is given a made-up place there. */
#pragma once
#include "devcontainer/plan.h"

/* Where the source is. */
char *ws_host_top(const WsPlan *plan);

/* @path, absolute and normalised. If relative, it starts in @base, which is relative to the source
 * unless absolute. NULL if it is too long or holds a control character. */
char *ws_host_path(const WsPlan *plan, const char *base, const char *path);

/* The same path as build.h has it; NULL if it is not in the source. */
char *ws_source_path(const WsPlan *plan, const char *base, const char *path);

/* The @base for the paths in the config. */
char *ws_config_folder(const WsPlan *plan);
