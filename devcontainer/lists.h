/* Lists of strings that grow. A list is never NULL. */
#pragma once
#include <glib.h>

/* Appends and takes @item. */
void ws_list_take(GStrv *list, char *item);

/* The same, unless the list has it already. */
void ws_list_take_new(GStrv *list, char *item);

/* Whether @word, which may be NULL, is in @list, which may be too. */
gboolean ws_list_has(const char *const *list, const char *word);
#define WS_IS_ONE_OF(word, ...) ws_list_has((const char *const[]){__VA_ARGS__, NULL}, (word))

/* Makes *@list a copy of @items, which may be NULL for none. */
void ws_list_set(GStrv *list, const char *const *items);
