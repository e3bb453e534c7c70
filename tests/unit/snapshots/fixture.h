/* A store in a scratch folder, and the real tools around it. Any unexpected failure fails the test.
 * Files are named relative to the scratch folder, which is the working directory meanwhile. */
#pragma once
#include "tests/unit/unit.h"

#include "snapshots/capture.h"
#include "snapshots/disk.h"
#include "snapshots/tree.h"

#define MIB (G_GUINT64_CONSTANT(1) << 20)
#define SMALL_DISK (16 * MIB)
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A test whose state is a WsStore, at "repo". */
int store_setup(void **state);
int store_teardown(void **state);
#define store_test(test) cmocka_unit_test_setup_teardown(test, store_setup, store_teardown)

/* Runs a program. Its output lasts until the next one is run. */
const char *run_argv(const char *const *argv);
#define run(...) run_argv(STRINGS(__VA_ARGS__))

void write_file(const char *path, const void *data, gssize size);
void overwrite(const char *path, guint64 offset, const void *data, gsize size);

/* Runs the lines of @script on the raw @disk. */
const char *debugfs(const char *disk, const char *script);

/* Where block number @block of the file at @path is on the raw @disk, in bytes. */
guint64 locate_block(const char *disk, const char *path, guint block);

void assert_sound(const char *disk);

/* Builds a disk, and has e2fsck check it. */
void build_disk(WsStore *store, const char *commit, guint64 size, const char *path);

/* The commit of the disk that is built from @commit and @edit. */
char *commit_edit(WsStore *store, const char *commit, const WsEdit *edit);

/* Makes @layer hold the clusters in which the raw disk @after differs from @before. */
void make_layer(const char *layer, const char *before, const char *after);

/* The reader is confined where the host allows it. */
WsRewrite rewrite_request(const char *const *layers, guint64 size, const char *path);

WsCaptureRequest capture_request(const char *const *layers);
char *capture(WsStore *store, const char *const *layers);
GError *capture_error(WsStore *store, const char *const *layers);

/* Where the store keeps an object. @type is the file's suffix. */
char *object_path(const char *checksum, const char *type);

WsEntry *look_up(WsStore *store, const char *commit, const char *path);
GBytes *read_bytes(WsStore *store, const char *commit, const char *path);

void assert_text(WsStore *store, const char *commit, const char *path, const char *expected);

/* @expected has the names, each followed by a space. */
void assert_names(WsStore *store, const char *commit, const char *path, const char *expected);

/* @expected has lines such as "A /folder/" and "M /file". */
void assert_diff(WsStore *store, const char *from, const char *to, const char *expected);
void assert_changes(const GPtrArray *changes, const char *expected);

/* Stricter than an empty diff: the OSTree trees are the same. */
void assert_same_disk(WsStore *store, const char *a, const char *b);
