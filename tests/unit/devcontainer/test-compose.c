/* The models in compose/ are Compose's own answers for the files beside them. */
#include "common/fd.h"
#include "devcontainer/compose-query.h"
#include "tests/unit/devcontainer/plans.h"
#include "tests/unit/scratch.h"

#define SOURCE "/host/home/me/app"

static WsPlan *
start_plan(const char *properties, WsPlanInput input)
{
    g_autofree char *config = g_strdup_printf(
        "{%s'service': 'app', 'workspaceFolder': '/w'%s%s}",
        strstr(properties, "dockerComposeFile") == NULL ? "'dockerComposeFile': 'c.yml', " : "",
        *properties != '\0' ? ", " : "", properties);
    input.config_path = ".devcontainer/devcontainer.json";
    return plan_with(config, input);
}

static WsPlan *
try_model(const char *model, const char *properties, WsPlanInput input, GError **error)
{
    g_autoptr(WsPlan) plan = start_plan(properties, input);
    if (!ws_plan_apply_compose(plan, model, SOURCE, error))
        return NULL;
    /* So each test also shows that the stored form is complete. */
    g_autofree char *stored = ws_plan_to_json(plan);
    return ws_plan_from_json(stored, error);
}

static WsPlan *
plan_for(const char *name, const char *properties, WsPlanInput input)
{
    g_autofree char *path = g_strdup_printf("%s/%s.model", g_getenv("COMPOSE_MODELS"), name);
    g_autofree char *model = NULL;
    assert_true(g_file_get_contents(path, &model, NULL, NULL));
    g_autoptr(GError) error = NULL;
    WsPlan *plan = try_model(model, properties, input, &error);
    assert_no_error(error);
    return plan;
}

static void
assert_list(GStrv list, const char *expected)
{
    g_autofree char *joined = g_strjoinv(" ", list);
    assert_string_equal(joined, expected);
}

static void
assert_running(const WsPlan *plan, const char *expected)
{
    g_auto(GStrv) names = ws_compose_list_services(plan->compose);
    assert_list(names, expected);
}

static const WsService *
service_of(const WsPlan *plan, const char *name)
{
    const WsService *service = NULL;
    assert_true(ws_compose_find_service(plan->compose, name, &service, NULL));
    assert_non_null(service);
    return service;
}

/* @pointer is as in RFC 6901. @expected is NULL for a member that must be absent. */
static void
assert_project(const WsPlan *plan, const char *pointer, const char *expected)
{
    g_autoptr(json_object) project = json_tokener_parse(plan->compose->project);
    json_object *found = NULL;
    g_autofree char *actual = json_pointer_get(project, pointer, &found) == 0
                                  ? ws_json_format(found, FALSE)
                                  : g_strdup("absent");
    g_autofree char *wanted = requote(expected != NULL ? expected : "absent");
    assert_string_equal(actual, wanted);
}

static void
assert_mounts(const WsPlan *plan, const char *expected)
{
    static const char *const kinds[] = {"volume", "bind", "tmpfs", "system", "socket"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < plan->mounts->len; i++) {
        const WsMount *mount = plan->mounts->pdata[i];
        const char *place = mount->place != NULL ? mount->place : "";
        g_string_append_printf(text, "%s%s=%s:%.*s%s", i > 0 ? " " : "", mount->target,
                               kinds[mount->kind], (int)strcspn(place, "-"), place,
                               mount->is_read_only ? ":ro" : "");
    }
    assert_string_equal(text->str, expected);
}

static void
compose_dockerfile_path_doubled(void **state)
{
    g_autoptr(WsPlan) plan = plan_for("cases", "", (WsPlanInput){0});
    assert_null(plan->image);
    assert_string_equal(plan->build->context, ".");
    assert_string_equal(plan->build->dockerfile, ".devcontainer/Dev.Dockerfile");
    assert_string_equal(plan->source_target, "/w");
    assert_warnings(plan, NULL);
}

static void
run_services_ignored(void **state)
{
    g_autoptr(WsPlan) plan = plan_for(
        "cases", "'runServices': ['cache'], 'forwardPorts': ['extra:1', 'db:2']", (WsPlanInput){0});
    assert_running(plan, "app cache db");
    assert_project(plan, "/services/extra", NULL);
    assert_project(plan, "/services/app", NULL);
    assert_true(plan->has_docker);
    assert_list(plan->forward_ports, "db:2 9001 9002");
    assert_warnings(plan, LIST("extra:1 is not forwarded, as there is no service extra; these "
                               "run: app, cache, db"));

    g_autoptr(WsPlan) whole = plan_for("cases", "", (WsPlanInput){0});
    assert_running(whole, "app cache db extra");
}

static void
short_port_syntax_rejected(void **state)
{
    g_autoptr(WsPlan) plan = plan_for("cases", "", (WsPlanInput){0});
    assert_list(plan->published, "9001=90 9002=91");
    assert_list(plan->forward_ports, "9001 9002");
}

static void
no_portable_read_only_mount(void **state)
{
    g_autoptr(WsPlan) plan = plan_for(
        "cases", "'mounts': ['type=bind,source=${localWorkspaceFolder}/ref,target=/ref,readonly']",
        (WsPlanInput){0});
    assert_mounts(plan, "/ref=bind:_source/ref:ro");
}

static void
the_service_lies_between_the_image_and_the_config(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_for("settings", "'containerEnv': {'BOTH': 'config'}", (WsPlanInput){0});
    WsImageFacts image = {"nobody", LIST("PRICE=0"), .command = LIST("bash"), .folder = "/"};
    assert_true(ws_plan_apply_image(plan, &image, NULL));
    assert_string_equal(plan->remote_user, "dev");
    assert_string_equal(plan->command_folder, "/w/src");
    assert_list(plan->command, "/init sh -c echo $HOME");
    assert_environment(plan, NULL, "PRICE=$5 BOTH=config EMPTY=");

    assert_null(plan->build->dockerfile);
    assert_string_equal(plan->build->dockerfile_text, "FROM scratch\nENV A=$B");
    assert_string_equal(plan->build->target, "dev");
    assert_list(plan->build->args, "GIVEN=1");
    assert_list(plan->build->options,
                "--network=host --build-context=base=docker-image://example.test/base "
                "--build-context=docs=docs --secret=id=key,src=.devcontainer/key.txt");
    assert_warnings(plan,
                    LIST("${NOPE} in the Compose files is empty; to pass it in, use --env NOPE",
                         "service app: the build context \"far\" is outside",
                         "service migrate: the build context", "service spare: only one replica",
                         "service db: it runs without the GPU"));
}

static void
images_come_from_the_host(void **state)
{
    g_autoptr(WsPlan) plan = plan_for("settings", "", (WsPlanInput){0});
    assert_running(plan, "app db migrate proxy spare tests");
    const WsService *db = service_of(plan, "db");
    assert_contains(db->image, "example.test/db@sha256:");
    assert_string_equal(db->container, "the-db");
    assert_project(plan, "/services/db/image", "'workspaced-service:1'");
    assert_project(plan, "/services/db/pull_policy", "'never'");
    assert_project(plan, "/services/db/environment", "{'PASSWORD':'a$$b'}");
    assert_project(plan, "/services/db/cpus", NULL);

    assert_string_equal(service_of(plan, "migrate")->build->target, "dev");
    assert_string_equal(service_of(plan, "migrate")->tag, "example.test/app:latest");
    const WsService *spare = service_of(plan, "spare");
    assert_string_equal(spare->build->dockerfile, "spare/Dockerfile");
    assert_string_equal(spare->tag, "app_devcontainer-spare:latest");
    assert_string_equal(spare->container, "app_devcontainer-spare-1");
    assert_project(plan, "/services/spare/build", NULL);
    assert_project(plan, "/services/spare/deploy/replicas", NULL);
    assert_project(plan, "/x-note", NULL);
}

static void
dependencies_on_and_of_the_workspace_are_taken_out(void **state)
{
    static const WsService cases[] = {
        {"db", .awaited = WS_CONDITION_HEALTHY, .is_required = TRUE},
        {"migrate", .awaited = WS_CONDITION_COMPLETED, .is_required = TRUE},
        {"spare", .awaited = WS_CONDITION_STARTED, .awaited_later = WS_CONDITION_HEALTHY},
        {"proxy", .is_follower = TRUE},
        {"tests", .is_follower = TRUE},
    };
    g_autoptr(WsPlan) plan = plan_for("settings", "", (WsPlanInput){0});
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        const WsService *service = service_of(plan, cases[i].name);
        assert_int_equal(service->awaited, cases[i].awaited);
        assert_int_equal(service->awaited_later, cases[i].awaited_later);
        assert_int_equal(service->is_required, cases[i].is_required);
        assert_int_equal(service->is_follower, cases[i].is_follower);
    }
    assert_project(plan, "/services/migrate/depends_on/db/condition", "'service_healthy'");
    assert_project(plan, "/services/proxy/depends_on/app", NULL);
    assert_project(plan, "/services/proxy/pid", "'host'");
    assert_list(plan->compose->health_test, "/bin/sh -c test -e /ready");
    assert_int_equal(plan->compose->health_patience_ms, 70 * 1000);
}

static void
services_share_the_workspaces_network_or_get_an_address(void **state)
{
    static const char *const cases[][3] = {
        {"db", "127.0.0.1", "'host'"},     {"side", "127.0.0.1", "'host'"},
        {"web", "10.231.138.253", NULL},   {"helper", "10.231.138.253", "'service:web'"},
        {"plain", "10.231.138.254", NULL}, {"fixed", "10.5.0.6", NULL},
        {"loose", "10.5.0.5", NULL},       {"alone", "(none)", "'none'"},
    };
    g_autoptr(WsPlan) plan = plan_for("network", "", (WsPlanInput){0});
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *address = service_of(plan, cases[i][0])->address;
        assert_string_equal(address != NULL ? address : "(none)", cases[i][1]);
        g_autofree char *mode = g_strdup_printf("/services/%s/network_mode", cases[i][0]);
        assert_project(plan, mode, cases[i][2]);
    }
    assert_project(plan, "/networks/default/ipam/config/0",
                   "{'subnet':'10.231.138.0/24','gateway':'10.231.138.1'}");
    assert_project(plan, "/networks/outer/external", NULL);
    assert_project(plan, "/services/db/networks", NULL);
    assert_project(plan, "/services/db/sysctls", "{'kernel.msgmax':'100'}");
    assert_list(plan->sysctls, "kernel.shmmax=1000 net.core.somaxconn=512");
}

static void
each_side_knows_the_names_of_the_other(void **state)
{
    g_autoptr(WsPlan) plan = plan_for("network", "", (WsPlanInput){0});
    static const char *const names[][2] = {
        {"app", WS_HOST_GATEWAY},      {"db", WS_HOST_GATEWAY},
        {"postgres", WS_HOST_GATEWAY}, {"host.docker.internal", WS_HOST_GATEWAY},
        {"web", "10.231.138.253"},     {"www", "10.231.138.253"},
        {"site", "10.231.138.254"},    {"pinned", "10.5.0.6"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
        assert_string_equal(g_environ_getenv(plan->hosts, names[i][0]), names[i][1]);
    assert_null(g_environ_getenv(plan->hosts, "alone"));
    assert_project(plan, "/services/web/extra_hosts",
                   "['app=198.18.0.2','db=198.18.0.2','side=198.18.0.2','Postgres=198.18.0.2',"
                   "'database=198.18.0.2']");
    assert_project(plan, "/services/loose/extra_hosts/0", "'app=10.5.0.1'");
    assert_project(plan, "/services/web/links", "['fixed:pinned']");
    assert_project(plan, "/services/db/links", NULL);
    assert_project(plan, "/services/helper/extra_hosts", NULL);
}

static void
ports_are_bound_in_the_vm_only_for_a_service_on_the_hosts_network(void **state)
{
    g_autoptr(WsPlan) plan = plan_for("network", "", (WsPlanInput){0});
    assert_list(plan->published, "15432=db:5432 8080=web:80 9100=web:100");
    assert_list(plan->forward_ports, "15432 8080 web:443 9100");
    assert_project(plan, "/services/web/ports", NULL);
    assert_warnings(plan, LIST("service web: the port 53/udp", "service db: \"six=::1\""));

    g_autofree char *model =
        requote("{'name': 'p', 'services': {'app': {'image': 'a', 'network_mode': 'host'}, "
                "'db': {'image': 'a', 'ports': [{'target': 1, 'published': '2'}]}}}");
    g_autoptr(WsPlan) on_host = try_model(model, "", (WsPlanInput){0}, NULL);
    assert_project(on_host, "/services/db/ports/0/published", "'2'");
}

static void
the_workspaces_volumes_become_its_mounts(void **state)
{
    g_autoptr(WsPlan) plan = plan_for("storage", "", (WsPlanInput){0});
    assert_string_equal(plan->source_target, "/workspaces/app");
    assert_mounts(plan,
                  "/anonymous=volume:_unnamed /docs=bind:_source/docs:ro /lent=volume:lender:ro "
                  "/root/.ssh=bind:_empty /run/secrets/key=bind:_source/.devcontainer/key.txt:ro "
                  "/scratch=tmpfs: /shared=volume:shared /var/run/docker.sock=socket:");
    assert_warnings(
        plan,
        LIST("service app: /run/secrets/token was skipped; give \"token\" a file",
             "service db: /run/secrets/token was skipped; to pass its value in, use --env TOKEN",
             "service app: /workspaces has only the source",
             "service app: /root/.ssh is an empty folder, as /home/me/.ssh is outside",
             "service db: /other is an empty folder, as /home/me/other is outside",
             "service db: /certs is an empty folder, as /home/me/certs is outside",
             "the volume cache starts empty"));
}

static void
a_service_sees_only_what_the_workspace_may(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_for("storage", "'mounts': ['source=data,target=/data']",
                 (WsPlanInput){.copy_in = LIST("/home/me/certs"), .env = LIST("TOKEN=t$")});
    static const char *const cases[][2] = {
        {"/services/db/volumes/0/source", "'shared'"},
        {"/services/db/volumes/3/source",
         "'/.workspaced/volumes/_source/.devcontainer/init$$.sql'"},
        {"/services/db/volumes/3/read_only", "true"},
        {"/services/db/volumes/5/source", "'/.workspaced/volumes/_copy-0/certs'"},
        {"/services/db/volumes/6/source", "'/.workspaced/volumes/_source/bound'"},
        {"/services/db/volumes/7/source", "'/sys/fs/cgroup'"},
        {"/services/db/volumes/8/target", "'/run/secrets/db-key'"},
        {"/services/db/configs/1/target", "'/run/secrets/token'"},
        {"/volumes/shared/driver_opts",
         "{'type':'none','o':'bind','device':'/.workspaced/volumes/shared'}"},
        {"/volumes/data/driver_opts/device", "'/.workspaced/volumes/data'"},
        {"/volumes/data/external", NULL},
        {"/volumes/cache/driver_opts", NULL},
        {"/secrets", NULL},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_project(plan, cases[i][0], cases[i][1]);
    assert_contains(plan->compose->project, "\"content\":\"t$$\"");
    assert_contains(plan->compose->project, "\"content\":\"cost = $$1\"");
    assert_contains(plan->compose->project, "/.workspaced/volumes/lender-");
    assert_null(strstr(plan->compose->project, "/home/me"));
}

static void
a_service_alone_needs_no_docker(void **state)
{
    g_autofree char *model = requote("{'name': 'p', 'services': {'app': {'image': 'a'}}}");
    g_autoptr(WsPlan) plan = try_model(model, "", (WsPlanInput){0}, NULL);
    assert_string_equal(plan->image, "a");
    assert_false(plan->has_docker);
    assert_false(ws_compose_has_services(plan->compose));
}

static void
mistakes_name_their_cause(void **state)
{
    static const struct {
        const char *services;
        WsErrorCode code;
        const char *words;
    } cases[] = {
        {"'web': {}, 'db': {}", WS_ERROR_INVALID,
         "names app, but the services of the Compose files are: web, db"},
        {"'app': 1", WS_ERROR_INVALID, "names app"},
        {"'app': {'image': 'oci:/etc'}", WS_ERROR_INVALID, "service app: its image must be"},
        {"'app': {'image': 'a'}, 'db': {'image': 'docker-archive:/x'}", WS_ERROR_INVALID,
         "service db: its image"},
        {"'app': {'image': 'a'}, 'a b': {'image': 'a'}", WS_ERROR_INVALID, "cannot name a service"},
        {"'app': {'image': 'a'}, 'db': {'image': 'a', 'container_name': '--all'}", WS_ERROR_INVALID,
         "cannot name a container"},
        {"'app': {'build': {'context': '/host/home/me'}}", WS_ERROR_DENIED,
         "the context of its build is outside"},
        {"'app': {'build': {'context': '" SOURCE "', 'dockerfile': '../D'}}", WS_ERROR_DENIED,
         "the Dockerfile of its build is outside"},
        {"'app': {'build': {'context': 'https://example.test/a.git'}}", WS_ERROR_UNSUPPORTED,
         "not a folder"},
        {"'app': {'image': 'a', 'volumes': [{'target': 'here'}]}", WS_ERROR_INVALID,
         "service app: the target"},
        {"'app': {'image': 'a'}, 'b': {'image': 'a', 'networks': {'n': null}}, 'c': {'image': 'a', "
         "'networks': {'n': null}}",
         WS_ERROR_INVALID, "service c: the network \"n\" has no address left"},
        {"'app': ", WS_ERROR_INVALID, "what Compose made of the files is not JSON"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf(
            "{'name': 'p', 'networks': {'n': {'ipam': {'config': [{'subnet': '10.1.1.0/30'}]}}}, "
            "'services': {%s}}",
            cases[i].services);
        g_autofree char *model = requote(text);
        g_autoptr(GError) error = NULL;
        assert_null(try_model(model, "", (WsPlanInput){0}, &error));
        assert_error(error, cases[i].code, cases[i].words);
    }
}

/* Gives whether there was such a value. They are counted depth first. */
static gboolean
replace_value(json_object *parent, guint *countdown, const char *text)
{
    if (json_object_is_type(parent, json_type_array)) {
        for (gsize i = 0; i < json_object_array_length(parent); i++) {
            if ((*countdown)-- == 0)
                return json_object_array_put_idx(parent, i, json_tokener_parse(text)) == 0;
            if (replace_value(json_object_array_get_idx(parent, i), countdown, text))
                return TRUE;
        }
    } else if (json_object_is_type(parent, json_type_object)) {
        json_object_iter member;
        json_object_object_foreachC(parent, member)
        {
            if ((*countdown)-- == 0)
                return json_object_object_add(parent, member.key, json_tokener_parse(text)) == 0;
            if (replace_value(member.val, countdown, text))
                return TRUE;
        }
    }
    return FALSE;
}

static void
any_value_of_a_model_may_be_wrong(void **state)
{
    static const char *const wrongs[] = {"null", "\"\"", "[{}]", "{\"\": 1}"};
    for (const char *const *name = LIST("settings", "network", "storage"); *name != NULL; name++) {
        g_autoptr(WsPlan) sound = plan_for(*name, "", (WsPlanInput){0});
        for (guint i = 0;; i++) {
            g_autoptr(json_object) root = json_tokener_parse(strstr(sound->compose->model, "{\""));
            if (!replace_value(root, &(guint){i}, wrongs[i % G_N_ELEMENTS(wrongs)]))
                break;
            g_autoptr(GError) error = NULL;
            g_autoptr(WsPlan) plan =
                try_model(json_object_get_string(root), "", (WsPlanInput){0}, &error);
            assert_true((plan == NULL) == (error != NULL));
            assert_false(g_error_matches(error, WS_ERROR, WS_ERROR_CORRUPT));
        }
    }
}

static WsComposeQuery *
query_for(const char *properties, const char *const *env, GError **error)
{
    g_autoptr(WsPlan) plan = start_plan(properties, (WsPlanInput){.env = env});
    g_autoptr(WsFiles) files = ws_files_of_folder(".", NULL);
    return ws_compose_query_new(plan, files, error);
}

static void
the_files_and_the_name_are_the_reference_implementations(void **state)
{
    static const struct {
        const char *properties;
        const char *dot_env;
        const char *name;
        const char *env;
        const char *arguments;
    } cases[] = {
        {"'runServices': ['db']", "", "app_devcontainer", "PWD=/home/me/app",
         "--project-directory=./.devcontainer --file=- --file=./.devcontainer/c.yml config "
         "--format=json -- app db"},
        {"'dockerComposeFile': ['../c.yml', 'c.yml']",
         "# COMPOSE_PROJECT_NAME=no\nexport COMPOSE_PROJECT_NAME='My.Own'\n", "app",
         "PWD=/home/me/app COMPOSE_PROJECT_NAME=myown",
         "--project-directory=./. --file=- --file=./c.yml --file=./.devcontainer/c.yml config "
         "--format=json"},
        {"'dockerComposeFile': []", "COMPOSE_FILE=_Ops.1/c.yml:c.yml", "ops1", "PWD=/home/me/app",
         "--project-directory=./_Ops.1 --file=- --file=./_Ops.1/c.yml --file=./c.yml config "
         "--format=json"},
        {"'dockerComposeFile': []", "", "app", "PWD=/home/me/app", "config --format=json"},
    };
    for (const char *const *path = LIST("c.yml", ".devcontainer/c.yml", "_Ops.1/c.yml");
         *path != NULL; path++)
        put_file(*path, "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        put_file(".env", cases[i].dot_env);
        g_autoptr(WsComposeQuery) query = query_for(cases[i].properties, NULL, NULL);
        g_autofree char *input = g_strdup_printf("name: \"%s\"\n", cases[i].name);
        assert_string_equal(query->input, input);
        assert_list(query->env, cases[i].env);
        assert_list(query->arguments, cases[i].arguments);
    }
    g_autoptr(GError) error = NULL;
    assert_null(query_for("'dockerComposeFile': 'gone.yml'", NULL, &error));
    assert_error(error, WS_ERROR_NOT_FOUND, "Compose file: there is no .devcontainer/gone.yml");
}

static char *
digest_with(const char *const *env)
{
    g_autoptr(WsComposeQuery) query = query_for("", env, NULL);
    ws_autofd int fd = pack_folder(".");
    g_autoptr(WsFiles) files = ws_files_of_tar(fd);
    char *digest = ws_compose_query_digest(query, files, SOURCE, NULL);
    assert_non_null(digest);
    return digest;
}

static void
the_digest_covers_what_compose_could_read(void **state)
{
    static const struct {
        const char *compose;
        const char *changed;
        gboolean counts;
    } cases[] = {
        {"a: b", "main.c", FALSE},
        {"a: b", ".devcontainer/.env", TRUE},
        {"a: b", ".devcontainer/c.yml", TRUE},
        {"# env_file: $A\ncommand: ls /usr/include", "main.c", FALSE},
        {"  env_file: ../a.env # why\n  image: main.c", "a.env", TRUE},
        {"  env_file: ../a.env # why\n  image: main.c", "main.c", FALSE},
        {"env_file: [b.env, '../../app/c.env']", "c.env", TRUE},
        {"env_file:\r\n- x\r\n\r\n- path: \"d.env\"\r\n  required: false", ".devcontainer/d.env",
         TRUE},
        {"env_file:\n- x\n- path: d.env\n  required: false", "main.c", FALSE},
        {"extends:\n  file: ../ops/base.yml\n  service: ops", "ops/deep.env", TRUE},
        {"extends:\n  file: ../ops/base.yml\n  service: ops", "main.c", FALSE},
        {"include:\n  - ../ops/base.yml", "ops/.env", TRUE},
        {"env_file: ${STAGE}.env", "main.c", TRUE},
        {"env_file: my file", "main.c", TRUE},
        {"env_file: [my file]", "main.c", TRUE},
        {"env_file: my\n  file", "main.c", TRUE},
        {"env_file: *files", "main.c", TRUE},
        {"app: {env_file: a}", "main.c", TRUE},
        {"\"\\x65nv_file\": a", "main.c", TRUE},
        {"include:\n  - project_directory: ..", "main.c", TRUE},
    };
    put_file("ops/base.yml", "env_file: deep.env");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        put_file(".devcontainer/c.yml", cases[i].compose);
        g_autofree char *before = digest_with(NULL);
        g_autofree char *text = g_strdup_printf("A=%zu", i);
        put_file(cases[i].changed, text);
        g_autofree char *after = digest_with(NULL);
        if (g_str_equal(before, after) == cases[i].counts)
            fail_msg("%s with %s", cases[i].changed, cases[i].compose);
    }
    g_autofree char *one = digest_with(LIST("A=1"));
    g_autofree char *other = digest_with(LIST("A=2"));
    assert_string_not_equal(one, other);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compose_dockerfile_path_doubled),
        cmocka_unit_test(run_services_ignored),
        cmocka_unit_test(short_port_syntax_rejected),
        cmocka_unit_test(no_portable_read_only_mount),
        cmocka_unit_test(the_service_lies_between_the_image_and_the_config),
        cmocka_unit_test(images_come_from_the_host),
        cmocka_unit_test(dependencies_on_and_of_the_workspace_are_taken_out),
        cmocka_unit_test(services_share_the_workspaces_network_or_get_an_address),
        cmocka_unit_test(each_side_knows_the_names_of_the_other),
        cmocka_unit_test(ports_are_bound_in_the_vm_only_for_a_service_on_the_hosts_network),
        cmocka_unit_test(the_workspaces_volumes_become_its_mounts),
        cmocka_unit_test(a_service_sees_only_what_the_workspace_may),
        cmocka_unit_test(a_service_alone_needs_no_docker),
        cmocka_unit_test(mistakes_name_their_cause),
        cmocka_unit_test(any_value_of_a_model_may_be_wrong),
        scratch_test(the_files_and_the_name_are_the_reference_implementations),
        scratch_test(the_digest_covers_what_compose_could_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
