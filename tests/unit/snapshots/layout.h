/* Images for tests: tar files, in an OCI layout. */
#pragma once
#include <archive.h>
#include <archive_entry.h>

#include "tests/unit/snapshots/fixture.h"

#include "snapshots/commit/commit.h"
#include "snapshots/image.h"

#define PLAIN_CONFIG "{\"os\": \"linux\", \"architecture\": \"" WS_ARCHITECTURE "\"}"

/* Starts the tar file @path, compressed with one of libarchive's ARCHIVE_FILTER_ codes. */
struct archive *tar_begin(const char *path, int filter);
struct archive_entry *tar_header(const char *name, guint32 mode);

/* Takes @header. @text may be NULL. */
void tar_add(struct archive *tar, struct archive_entry *header, const char *text);
void tar_end(struct archive *tar);

/* Writes a whole tar file. Each line is "folder/", "file=text", "link -> target" or
 * "hard-link => original". */
void write_tar(const char *path, const char *const *lines);

/* Adds a blob to the layout in the folder "image", and returns its descriptor. The JSON members in
 * @more, which may be empty, are put first; they end with a comma. */
char *add_blob(const char *type, const void *data, gssize size, const char *more);

/* Adds the tar files @layers, their @config and their manifest, whose descriptor it returns. */
char *add_manifest(const char *config, const char *const *layers, const char *more);
void write_index(const char *descriptors);

/* Makes "oci:image" that one image. */
void write_image(const char *config, const char *const *layers);

WsImage *get_image(WsStore *store, const char *reference);
GError *get_image_error(WsStore *store, const char *reference);
