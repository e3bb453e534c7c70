/* What every unit test includes. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "common/error.h"

/* cmocka leaves a failed test by longjmp, which the analyser cannot see. */
#ifdef __clang_analyzer__
#undef assert_non_null
#define assert_non_null(pointer) g_assert((pointer) != NULL)
#undef assert_true
#define assert_true(condition) g_assert(condition)
#endif

#define assert_no_error(error) assert_string_equal((error) == NULL ? "" : (error)->message, "")

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (strstr((text), (part)) == NULL)                                                        \
            fail_msg("\"%s\" does not contain \"%s\"", (text), (part));                            \
    } while (0)

#define assert_error(error, expected_code, part)                                                   \
    do {                                                                                           \
        assert_non_null(error);                                                                    \
        assert_contains((error)->message, (part));                                                 \
        assert_true(g_error_matches((error), WS_ERROR, (expected_code)));                          \
    } while (0)
