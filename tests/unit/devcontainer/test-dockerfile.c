#include "devcontainer/dockerfile.h"

#include "common/fd.h"
#include "tests/unit/scratch.h"

static void
free_options(WsBuild *build)
{
    g_strfreev(build->options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsBuild, free_options)

/* The build of the file "Dockerfile" with the words of @options. */
static WsBuild
build_with(const char *options)
{
    static char *args[] = {"GIVEN=given", "EMPTY=", NULL};
    return (WsBuild){.dockerfile = "Dockerfile",
                     .context = ".",
                     .args = args,
                     .options = g_strsplit(options != NULL ? options : "", " ", -1)};
}

static WsDockerfile *
read_dockerfile(const char *text, const char *options, GError **error)
{
    put_file("Dockerfile", text);
    g_auto(WsBuild) build = build_with(options);
    g_autoptr(WsFiles) files = ws_files_of_folder(".", NULL);
    return ws_dockerfile_read(files, &build, error);
}

typedef struct {
    const char *text;
    const char *images;
    const char *options;
} ImageCase;

static void
assert_images(const ImageCase *cases, gsize count)
{
    for (gsize i = 0; i < count; i++) {
        g_autoptr(WsDockerfile) dockerfile = read_dockerfile(cases[i].text, cases[i].options, NULL);
        assert_non_null(dockerfile);
        g_autofree char *images = g_strjoinv(" ", dockerfile->images);
        if (!g_str_equal(images, cases[i].images))
            fail_msg("\"%s\", not \"%s\", for:\n%.500s", images, cases[i].images, cases[i].text);
    }
}

static void
lines_are_divided_as_buildkit_does(void **state)
{
    static const ImageCase cases[] = {
        {"", "", NULL},
        {"FROM\nCOPY\nONBUILD\n\\", "", NULL},
        {"\xef\xbb\xbf  from\ta:1\r\n# caf\xe9\r\n", "a:1", NULL},
        {"FROM \\ \r\n # FROM no\n\n a\\\n:1", "a:1", NULL},
        {"FROM a\n# comment \\\nCOPY --from=b x y", "a b", NULL},
        {"FROM a\nRUN x \\\nFROM no", "a", NULL},
        {"# Escape = `\nFROM `\n a\nRUN c:\\\nCOPY --from=b x y", "a b", NULL},
        {"# comment\n# escape=`\nFROM a\nRUN x \\\nFROM no", "a", NULL},
        {"FROM a\nRUN <<A python 3<<-'B'\r\nfrom x import y\n A\nA\r\nFROM no\n\tB\n"
         "COPY --from=b x y",
         "a b", NULL},
        {"FROM a\nRUN echo '<<A' \" <<A\" <<<A $((1 << 2))\nCOPY --from=b x y", "a b", NULL},
        {"FROM a\nRUN [\"x\", \"y <<A \"]\nENV A <<A\nCOPY --from=b x y", "a b", NULL},
    };
    assert_images(cases, G_N_ELEMENTS(cases));
}

static void
variables_come_from_global_arguments(void **state)
{
    static const ImageCase cases[] = {
        {"ARG A=a B=\"1\" C='x y'\nARG D=${A}:$B\nFROM $D", "a:1", NULL},
        {"ARG GIVEN=default\nFROM $GIVEN", "given", NULL},
        {"ARG GIVEN\nFROM $GIVEN", "other", "--build-arg GIVEN=other"},
        {"ARG A=a\nFROM $A", "b", "--pull --build-arg=A=b"},
        {"FROM a$GIVEN", "a", NULL},
        {"ARG A=a\nFROM b\nARG A=c\nFROM $A", "a", NULL},
        {"ARG EMPTY U\nFROM ${EMPTY:-a}${EMPTY-no}${U-b}${U:-${U:-c}}", "abc", NULL},
        {"ARG EMPTY GIVEN\nFROM ${GIVEN:+a}${EMPTY:+no}${EMPTY+b}${U+no}${GIVEN:?no}", "abgiven",
         NULL},
        {"ARG V=1.2.3\nFROM a:${V%.*}-${V%%.*}-${V#*.}-${V##*.}-${V#x}", "a:1.2-1-2.3-3-1.2.3",
         NULL},
        {"ARG V=1.2.3\nFROM a:${V/./_}-${V//./}", "a:1_2.3-123", NULL},
        {"FROM a:$TARGETOS$TARGETVARIANT-${BUILDPLATFORM%/*}-$TARGETARCH", "a:linux-linux-x",
         "--build-arg TARGETARCH=x"},
        {"FROM a${U:?unset}", "", NULL},
        {"ARG A=${\nFROM a$A", "", NULL},
        {"ARG A=a\nFROM '$A'", "", NULL},
        {"FROM ${A:-a", "", NULL},
    };
    assert_images(cases, G_N_ELEMENTS(cases));
}

#define STAGES "FROM a AS One\nFROM b as two\nFROM ONE AS three\nFROM c\n"

static void
only_needed_stages_count(void **state)
{
    static const ImageCase cases[] = {
        {STAGES, "c", NULL},
        {STAGES, "a", "--target THREE"},
        {STAGES, "", "--target=absent"},
        {STAGES "COPY --link --from=1 x y\nCOPY --from=9 x y", "c b", NULL},
        {STAGES "COPY --from=\"Three\" x y\nCOPY --from=d:1 x y\nCOPY --from=c x y", "c d:1 a",
         NULL},
        {STAGES "RUN --mount=target=/x,from=two --mount=type=cache,From=d x", "c d b", NULL},
        {"FROM node AS node\nFROM node", "node", NULL},
        {"FROM later AS a\nFROM b AS later\nFROM a", "later", NULL},
        {"FROM a AS x\nCOPY --from=y . .\nFROM x AS y", "a", NULL},
        {"FROM a AS x\nONBUILD COPY --from=b . .\nFROM x\nONBUILD COPY --from=no . .", "b a", NULL},
        {"FROM --platform=$BUILDPLATFORM a AS x\nFROM --platform=linux/s390x no AS y\n"
         "FROM scratch\nCOPY --from=x . .\nCOPY --from=y . .",
         "a", NULL},
        {STAGES "COPY --from=two . .\nCOPY --from=extra . .", "d",
         "--build-context two=. --build-context=extra=x "
         "--build-context docker.io/library/c:latest=docker-image://d"},
        {"FROM oci:image\nCOPY --from=docker-archive:/x . .\nCOPY --from=x . .", "",
         "--build-context x=docker-image://oci:image"},
    };
    assert_images(cases, G_N_ELEMENTS(cases));
}

static char *
repeat(const char *start, const char *format, guint count, const char *end)
{
    GString *text = g_string_new(start);
    g_auto(GStrv) parts = g_strsplit(format, "%u", 2);
    for (guint i = 0; i < count; i++) {
        g_string_append(text, parts[0]);
        if (parts[1] != NULL)
            g_string_append_printf(text, "%u%s", i, parts[1]);
    }
    return g_string_free(g_string_append(text, end), FALSE);
}

static void
growth_is_capped(void **state)
{
    g_autofree char *doubled = repeat("ARG A=a\n", "ARG A=$A$A\n", 100, "FROM $A");
    g_autofree char *nested = repeat("FROM ", "${A:-", 100000, "");
    g_autofree char *chain = repeat("FROM a AS s\n", "FROM s AS s\n", 20000, "");
    assert_images((ImageCase[]){{doubled, "", NULL}, {nested, "", NULL}, {chain, "a", NULL}}, 3);

    g_autofree char *many = repeat("FROM a\n", "COPY --from=a:%u . .\n", 100, "");
    g_autoptr(GError) error = NULL;
    assert_null(read_dockerfile(many, NULL, &error));
    assert_error(error, WS_ERROR_INVALID, "more than 100 images");
}

static void
the_syntax_directive_can_be_left_out(void **state)
{
    static const char *const cases[][3] = {
        {"#syntax=docker/dockerfile:1\r\nFROM a", "docker/dockerfile:1", "#\nFROM a"},
        {"# syntax = x\n# escape=`\nFROM a", "x", "# escape=`\n#\nFROM a"},
        {"# syntax=x", "x", "#\n"},
        {"\n# syntax=x\n", NULL, "\n# syntax=x\n"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsDockerfile) dockerfile = read_dockerfile(cases[i][0], NULL, NULL);
        g_autofree char *text = ws_dockerfile_without_syntax(dockerfile);
        assert_int_equal(g_strcmp0(dockerfile->syntax, cases[i][1]), 0);
        assert_string_equal(text, cases[i][2]);
    }
}

static void
a_frontend_is_fetched_only_for_what_the_built_in_one_lacks(void **state)
{
    static const struct {
        const char *text;
        gboolean is_needed;
    } cases[] = {
        {"COPY --parents a b", FALSE},
        {"# syntax=docker/dockerfile:1\nCOPY --chmod=755 a b\nRUN tar --exclude=a", FALSE},
        {"# syntax=docker.io/docker/dockerfile:1.4.3", FALSE},
        {"# syntax=docker/dockerfile:1.10", TRUE},
        {"# syntax=docker/dockerfile:1.7-labs", TRUE},
        {"# syntax=docker/dockerfile:1\nCOPY --link \\\n --parents a b", TRUE},
        {"# syntax=docker/dockerfile:1\nRUN --mount=type=secret,id=a,env=A true", TRUE},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsDockerfile) dockerfile = read_dockerfile(cases[i].text, NULL, NULL);
        assert_int_equal(ws_dockerfile_needs_frontend(dockerfile), cases[i].is_needed);
    }
}

static char *
digest_of(const WsBuild *build, gboolean reads_all, GError **error)
{
    ws_autofd int fd = pack_folder(".");
    g_autoptr(WsFiles) files = ws_files_of_tar(fd);
    g_autoptr(WsDockerfile) dockerfile = ws_dockerfile_read(files, build, error);
    return dockerfile ? ws_dockerfile_digest(dockerfile, files, build, reads_all, error) : NULL;
}

#define ALL "a.txt b.md \xc3\xa9.md src/a.txt src/deep/c.md"

/* @expected names the files whose edit changes the digest. */
static void
assert_inputs(const WsBuild *build, gboolean reads_all, const char *expected, const char *what)
{
    static guint edits;
    g_auto(GStrv) paths = g_strsplit(ALL, " ", -1);
    for (GStrv path = paths; *path != NULL; path++)
        put_file(*path, "");
    g_autoptr(GString) found = g_string_new(NULL);
    g_autofree char *before = digest_of(build, reads_all, NULL);
    assert_non_null(before);
    for (GStrv path = paths; *path != NULL; path++) {
        g_autofree char *text = g_strdup_printf("%u", ++edits);
        put_file(*path, text);
        char *after = digest_of(build, reads_all, NULL);
        if (!g_str_equal(before, after))
            g_string_append_printf(found, "%s%s", found->len > 0 ? " " : "", *path);
        g_free(before);
        before = after;
    }
    if (!g_str_equal(found->str, expected))
        fail_msg("\"%s\", not \"%s\", for:\n%s", found->str, expected, what);
}

static void
only_what_is_copied_or_mounted_counts(void **state)
{
    static const char *const cases[][3] = {
        {"RUN true", ""},
        {"COPY . /a.txt", ALL},
        {"COPY --chown=1 a.txt ./src/deep/ b.md", "a.txt src/deep/c.md"},
        {"ADD [\"/b.md\", \"../a.txt\", \"to here\"]", "a.txt b.md"},
        {"COPY \"a.txt\" /", "a.txt"},
        {"COPY ?.md s*/[a-b].txt /", "b.md \xc3\xa9.md src/a.txt"},
        {"COPY --parents **/c.md /", ALL},
        {"COPY $DIR/a.txt /", ALL},
        {"ADD https://example.test/$V /\nCOPY <<\"E\" /e\nCOPY . .\nE", ""},
        {"COPY --from=b . .", ""},
        {"COPY . .\nFROM b", ""},
        {"ONBUILD COPY b.md .\nFROM first", "b.md"},
        {"RUN --mount=target=/x true", ALL},
        {"RUN --mount=type=bind,src=src/deep,target=/x --mount=type=cache,target=/y true",
         "src/deep/c.md"},
        {"COPY links /", ""},
        {"COPY links/* /", ALL},
        {"COPY links/to-src/a.txt /", ALL},
        {"COPY --from=x . .", "src/deep/c.md", "--build-context x=src/deep --build-context y=."},
        {"COPY --from=x . .", ALL, "--build-context x=/elsewhere"},
        {"RUN true", ALL, "-f other"},
    };
    put_link("links/to-src", "../src");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("FROM a AS first\n", cases[i][0], NULL);
        put_file("Dockerfile", text);
        g_auto(WsBuild) build = build_with(cases[i][2]);
        assert_inputs(&build, FALSE, cases[i][1], text);
    }
    g_auto(WsBuild) build = build_with(NULL);
    build.context = "src";
    assert_inputs(&build, TRUE, "src/a.txt src/deep/c.md", "a base with triggers");
    put_file("Dockerfile", "# syntax=example.test/other\nanything");
    assert_inputs(&build, FALSE, "src/a.txt src/deep/c.md", "another language");
}

static void
ignored_files_do_not_count(void **state)
{
    static const char *const cases[][2] = {
        {"a.txt", "b.md \xc3\xa9.md src/a.txt src/deep/c.md"},
        {"\xef\xbb\xbf/src/\r\n  ./?.md \r\n#a.txt\r\n", "a.txt"},
        {"*.md\n*/*.txt", "a.txt src/deep/c.md"},
        {"**/*.md", "a.txt src/a.txt"},
        {"**.md", "a.txt src/a.txt"},
        {"src/**/a.txt\n**/deep", "a.txt b.md \xc3\xa9.md"},
        {"src/**\n[^a].*", "a.txt"},
        {"*\n! src/deep\n!b.md", "b.md src/deep/c.md"},
        {"!a.txt\n**", ""},
        {"**\n!src\n**/*.md", "src/a.txt"},
        {"src\n!src/a.txt\nsrc\n*.*", "src/a.txt"},
        {"a\\.txt\nb\\*\n.\n/\nsr\n../src", "b.md \xc3\xa9.md src/a.txt src/deep/c.md"},
        {"\\w.txt\n[\nsrc\\", ALL},
        {"*\n!\\w.txt\nsrc", "a.txt b.md \xc3\xa9.md"},
    };
    put_file("Dockerfile", "FROM a\nCOPY . .");
    g_auto(WsBuild) build = build_with(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        put_file(".dockerignore", cases[i][0]);
        assert_inputs(&build, FALSE, cases[i][1], cases[i][0]);
    }
    put_file("Dockerfile.dockerignore", "*.*");
    assert_inputs(&build, FALSE, "src/a.txt src/deep/c.md", "the Dockerfile's own rules");
}

static void
each_setting_counts(void **state)
{
    char *none[] = {NULL};
    char *some[] = {"A=1", NULL};
    const WsBuild builds[] = {
        {NULL, "FROM a", ".", NULL, none, none}, {NULL, "FROM b", ".", NULL, none, none},
        {NULL, "FROM a", ".", "t", none, none},  {NULL, "FROM a", ".", NULL, some, none},
        {NULL, "FROM a", ".", NULL, none, some},
    };
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(builds); i++)
        assert_true(g_hash_table_add(seen, digest_of(&builds[i], FALSE, NULL)));

    g_autoptr(GError) error = NULL;
    assert_null(digest_of(&(WsBuild){"Absent", NULL, ".", NULL, none, none}, FALSE, &error));
    assert_error(error, WS_ERROR_NOT_FOUND, "cannot read the Dockerfile: there is no Absent");
    g_clear_error(&error);
    put_link("out", "..");
    assert_null(digest_of(&(WsBuild){NULL, "FROM a", "out", NULL, none, none}, FALSE, &error));
    assert_error(error, WS_ERROR_DENIED, "leads out of the source");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(lines_are_divided_as_buildkit_does),
        scratch_test(variables_come_from_global_arguments),
        scratch_test(only_needed_stages_count),
        scratch_test(growth_is_capped),
        scratch_test(the_syntax_directive_can_be_left_out),
        scratch_test(a_frontend_is_fetched_only_for_what_the_built_in_one_lacks),
        scratch_test(only_what_is_copied_or_mounted_counts),
        scratch_test(ignored_files_do_not_count),
        scratch_test(each_setting_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
