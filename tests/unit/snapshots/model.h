/* A disk described in memory, to make commits from and to check them against. */
#pragma once
#include "tests/unit/snapshots/fixture.h"

typedef struct {
    char *path; /* "" for the top */
    WsEntry *entry;
    GBytes *stored; /* a regular file's stored bytes */
} Item;

typedef struct {
    GPtrArray *items;
} Model;

/* It starts with only a top folder. */
Model *model_new(void);
void model_free(Model *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

/* Each line is "/folder/", "/file=text", "/link -> target" or "/hard-link => /original". */
Model *model_parse(const char *const *lines);
char *commit_lines(WsStore *store, const char *const *lines);
#define model_of(...) model_parse(STRINGS(__VA_ARGS__))
#define commit_of(store, ...) commit_lines((store), STRINGS(__VA_ARGS__))

/* NULL if there is none. */
Item *model_find(const Model *self, const char *path);

/* Items may come in any order, but every folder must come. The result is there to be adjusted. */
Item *model_add(Model *self, const char *path, guint32 mode);
WsEntry *model_add_folder(Model *self, const char *path);
WsEntry *model_add_text(Model *self, const char *path, const char *text);
WsEntry *model_add_symlink(Model *self, const char *path, const char *target);

/* A file of @size bytes that is a hole, but for a block of 'x' at each end. */
Item *model_add_sparse(Model *self, const char *path, guint64 size);

/* A second name for @original, which must not change afterwards. */
void model_add_hard_link(Model *self, const char *path, const char *original);

/* Gives @file, whose size and holes are set, random data. */
void model_fill(Item *file, GRand *random);

/* Adds @count entries of every kind, with every attribute. */
void model_add_random(Model *self, GRand *random, guint count);

/* Adds, removes, replaces or changes an entry, @count times. */
void model_edit_at_random(Model *self, GRand *random, guint count);

char *model_commit(Model *self, WsStore *store);

/* Checks every attribute and byte of every item. */
void assert_commit_holds(WsStore *store, const char *commit, const Model *model);

/* cap_net_raw=ep, as getxattr() gives it. */
#define SAMPLE_CAPABILITY "\1\0\0\2\0\40\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

/* user::rw-, user:1000:r--, group::r--, mask::r--, other::---, as getxattr() gives it. */
#define SAMPLE_ACL                                                                                 \
    "\2\0\0\0\1\0\6\0\377\377\377\377\2\0\4\0\350\3\0\0\4\0\4\0\377\377\377\377"                   \
    "\20\0\4\0\377\377\377\377\40\0\0\0\377\377\377\377"
