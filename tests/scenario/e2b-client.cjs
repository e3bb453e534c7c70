// Stories that the unmodified E2B SDK plays against the daemon.
// Usage: node e2b-client.cjs SDK_FOLDER WORKSPACE_PROGRAM STORY [ARGUMENT...]
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { createHash, randomBytes } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");

const [folder, program, story, ...words] = process.argv.slice(2);
const e2b = require(folder);
const { Sandbox } = e2b;
const { equal, deepEqual, match, ok, rejects } = assert;
for (const url of [process.env.E2B_API_URL, process.env.E2B_SANDBOX_URL])
  match(url, /^https?:\/\/(127\.0\.0\.1|localhost):\d+$/);

const cli = (...argv) => execFileSync(program, argv, { encoding: "utf8" });
const ask = (...argv) => JSON.parse(cli(argv[0], "--json", ...argv.slice(1)));
const names = () => ask("list").map((workspace) => workspace.name);
const rulesOf = (sandbox) => ask("egress", "list", sandbox.sandboxId).map((item) => item.rule);
const sh = async (sandbox, line, options) => (await sandbox.commands.run(line, options)).stdout;
const failsWith = (promise, kind, pattern = /./) =>
  rejects(promise, (error) => (ok(error instanceof kind, error), match(error.message, pattern), true));
const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000;

async function until(condition) {
  while (!(await condition())) await sleep(20);
}

async function everyPage(pages) {
  const items = [];
  while (pages.hasNext) items.push(await pages.nextItems());
  return items;
}

const stories = {
  async commands(id) {
    const sandbox = await Sandbox.connect(id);
    const { commands } = sandbox;
    deepEqual(await commands.run("echo out; echo err >&2; cat"), {
      exitCode: 0,
      error: undefined,
      stdout: "out\n",
      stderr: "err\n",
    });
    const options = { envs: { OWN: "é 'x'" }, cwd: "/tmp", user: "dev" };
    equal(await sh(sandbox, 'echo "$OWN $PWD $(whoami)"', options), "é 'x' /tmp dev\n");
    equal(await sh(sandbox, "whoami", { user: "user" }), "root\n");
    await rejects(commands.run("echo some; exit 3"), (error) => {
      ok(error instanceof e2b.CommandExitError);
      deepEqual([error.exitCode, error.stdout, error.message], [3, "some\n", "exit status 3"]);
      return true;
    });
    await failsWith(commands.run("true", { cwd: "/absent" }), e2b.InvalidArgumentError, /absent/);
    await failsWith(commands.run("true", { user: "who" }), e2b.InvalidArgumentError, /no user/);

    // It ends only if its first line has come while it ran.
    const talk = await commands.run("echo $$; read line; echo $line; cat", {
      background: true,
      stdin: true,
      envs: { A: "b" },
    });
    await until(() => talk.stdout.endsWith("\n"));
    equal(Number(talk.stdout), talk.pid);
    const [listed] = await commands.list();
    deepEqual([listed.pid, listed.cmd, listed.envs], [talk.pid, "/bin/bash", { A: "b" }]);
    equal(ask("job", "list", id).find((job) => job.state == "running").pid, talk.pid);
    await talk.disconnect();
    const again = await commands.connect(talk.pid);
    const much = "x".repeat(600000);
    await commands.sendStdin(talk.pid, `hello\n${much}`);
    await commands.closeStdin(talk.pid);
    equal((await again.wait()).stdout, `hello\n${much}`);
    await failsWith(commands.connect(talk.pid), e2b.NotFoundError);

    const doomed = await commands.run("sleep 1001 & sleep 1002", { background: true });
    await failsWith(commands.sendStdin(doomed.pid, "x"), e2b.InvalidArgumentError, /stdin/);
    deepEqual([await doomed.kill(), await commands.list(), await doomed.kill()], [true, [], false]);
    await rejects(doomed.wait(), { name: "CommandExitError", exitCode: -1 });
    await failsWith(commands.run("sleep 1003", { timeoutMs: 500 }), e2b.TimeoutError);
    await until(async () => !/sleep 100\d/.test(await sh(sandbox, "ps -o args")));
  },

  // Each is several times what a job keeps.
  async output(id) {
    const sandbox = await Sandbox.connect(id);
    await sh(sandbox, "seq 100000 >/tmp/part; cd /tmp; for i in $(seq 24); do cat part; done >all");
    let stalled = false;
    const stall = async () => {
      if (stalled) return;
      stalled = true;
      let before;
      const size = () => ask("job", "list", id).at(-1).size;
      await until(async () => before == (await sleep(200), (before = size())));
      equal(ask("job", "list", id).at(-1).state, "running");
    };
    const all = await sh(sandbox, "cat /tmp/all", { onStdout: stall, timeoutMs: 0 });
    const part = Array.from({ length: 100000 }, (_, i) => `${i + 1}\n`).join("");
    ok(all == part.repeat(24), `${all.length} characters came`);

    const left = await sandbox.commands.run("cat /tmp/all; rm /tmp/all", {
      background: true,
      onStdout: () => new Promise(() => {}),
    });
    await left.disconnect();
    cli("job", "wait", id);
    equal(await sandbox.files.exists("/tmp/all"), false);
  },

  async terminal(id) {
    const { pty } = await Sandbox.connect(id);
    let seen = "";
    const onData = (bytes) => void (seen += Buffer.from(bytes));
    const shell = await pty.create({ cols: 90, rows: 30, onData });
    const type = (text) => pty.sendInput(shell.pid, Buffer.from(text));
    await type("stty size; echo $TERM\n");
    await until(() => seen.includes("30 90\r\nxterm-256color\r\n"));
    await pty.resize(shell.pid, { cols: 120, rows: 40 });
    await shell.disconnect();
    const again = await pty.connect(shell.pid, { onData });
    await type("stty size; exit 4\n");
    await rejects(again.wait(), { exitCode: 4 });
    match(seen, /40 120/);
    const other = await pty.create({ cols: 80, rows: 24, onData });
    deepEqual([await pty.kill(other.pid), await pty.kill(other.pid)], [true, false]);
  },

  async files(id) {
    const sandbox = await Sandbox.connect(id);
    const { files } = sandbox;
    const home = (await sh(sandbox, "pwd")).trim();
    deepEqual(await files.write("deep/é a.txt", "text"), {
      name: "é a.txt",
      type: "file",
      path: `${home}/deep/é a.txt`,
      metadata: undefined,
    });
    equal(await sh(sandbox, "cat deep/*"), "text");
    const odd = 'deep/q"; x=1\n.t\\xt\\';
    await files.write([
      { path: odd, data: "\r\n--" },
      { path: "deep/more/empty", data: "" },
    ]);
    deepEqual([await files.read(odd), await files.read("deep/more/empty")], ["\r\n--", ""]);
    match(await files.read("/proc/version"), /^Linux/);

    const bytes = randomBytes(1500000);
    const blob = new Blob([bytes]);
    await files.write("/tmp/form", blob);
    await files.write("/tmp/zipped", blob, { gzip: true });
    await files.write("/tmp/streamed", blob.stream(), { useOctetStream: true });
    const sum = createHash("md5").update(bytes).digest("hex");
    equal(await sh(sandbox, "cd /tmp; md5sum form zipped streamed | cut -c-32 | uniq"), `${sum}\n`);
    ok(bytes.equals(await files.read("/tmp/form", { format: "bytes" })));

    await files.write("~/own", "x", { user: "dev" });
    const { modifiedTime, ...info } = await files.getInfo("/home/dev/own");
    ok(Math.abs(modifiedTime - Date.now()) < 600000);
    deepEqual(
      [info.type, info.size, info.mode, info.permissions, info.owner, info.group],
      ["file", 1, 0o644, "-rw-r--r--", "dev", "dev"],
    );
    await failsWith(files.write("/etc/x", "x", { user: "dev" }), e2b.SandboxError, /denied/);

    deepEqual([await files.makeDir("deep/a/b"), await files.makeDir("deep/a/b")], [true, false]);
    await failsWith(files.makeDir(odd), e2b.InvalidArgumentError);
    equal((await files.rename(odd, "deep/a/moved")).path, `${home}/deep/a/moved`);
    await sh(sandbox, "ln -s a deep/link");
    const list = async (depth) =>
      (await files.list("deep", { depth })).map((entry) => entry.path.slice(home.length + 6));
    deepEqual(await list(1), ["a", "link", "more", "é a.txt"]);
    deepEqual(await list(2), ["a", "a/b", "a/moved", "link", "more", "more/empty", "é a.txt"]);
    equal((await files.getInfo("deep/link")).symlinkTarget, "a");
    await failsWith(files.read("deep"), e2b.InvalidArgumentError);
    await failsWith(files.remove(""), e2b.InvalidArgumentError);
    await files.remove("deep");
    await files.remove("deep");
    equal(await files.exists("deep"), false);
    for (const call of ["read", "list", "getInfo"])
      await failsWith(files[call]("deep"), e2b.FileNotFoundError);
    await failsWith(files.rename("deep", "other"), e2b.FileNotFoundError);

    await sh(sandbox, "mkdir /full; mount -t tmpfs -o size=64k none /full");
    await failsWith(files.write("/full/file", blob), e2b.NotEnoughSpaceError);
  },

  async watch(id) {
    const sandbox = await Sandbox.connect(id);
    const { files } = sandbox;
    await failsWith(
      files.watchDir("/absent", () => {}),
      e2b.FileNotFoundError,
    );
    await files.makeDir("/watched/sub");
    const events = [];
    const note = (event) => void events.push(`${event.type} ${event.name}`);
    const watch = await files.watchDir("/watched", note, { recursive: true });
    await files.write("/watched/sub/a", "1");
    await sh(sandbox, "cd /watched; chmod 600 sub/a; mv sub/a b; rm b");
    await until(() => events.includes("remove b"));
    deepEqual(
      [...new Set(events)],
      ["create sub/a", "write sub/a", "chmod sub/a", "rename sub/a", "create b", "remove b"],
    );
    const watches = () => sh(sandbox, "cat /proc/*/fdinfo/* 2>/dev/null | grep -c ^inotify; :");
    equal(await watches(), "2\n");
    await watch.stop();
    await until(async () => (await watches()) == "0\n");
    const ending = new Promise((onExit) => files.watchDir("/watched", note, { timeoutMs: 1500, onExit }));
    ok((await ending) instanceof e2b.TimeoutError);
  },

  async lifetime(template) {
    const metadata = { job: "a b&c=d%", "no label": "é".repeat(300) };
    const options = { metadata, envs: { GIVEN: "1" }, timeoutMs: 600000 };
    const sandbox = await Sandbox.create(`${template}@old`, options);
    const id = sandbox.sandboxId;
    equal(await sh(sandbox, "cat /mark; echo $GIVEN"), "old\n1\n");
    const info = await sandbox.getInfo();
    deepEqual([info.templateId, info.metadata, info.state], [`${template}@old`, metadata, "running"]);
    deepEqual(ask("status", id).labels, { e2b: "sandbox", job: "a b&c=d%" });
    await sandbox.files.write("/written", "by the SDK");
    equal(cli("ssh", id, "--", "cat /written"), "by the SDK");
    ok(ask("diff", id).some((change) => change.path == "/written"));

    await Sandbox.connect(id, { timeoutMs: 5000 });
    ok((await secondsLeft(sandbox)) > 300);
    await sandbox.setTimeout(200000);
    ok((await secondsLeft(sandbox)) <= 200);

    const cat = await sandbox.commands.run("cat", { background: true, stdin: true, timeoutMs: 0 });
    deepEqual([await sandbox.pause(), await sandbox.pause()], [true, false]);
    await failsWith(cat.wait(), e2b.TimeoutError, /paused/);
    await failsWith(sandbox.files.read("/mark"), e2b.TimeoutError, /paused/);
    deepEqual([await sandbox.isRunning(), (await sandbox.getInfo()).state], [false, "paused"]);
    const { state, expires } = ask("status", id);
    deepEqual([state, expires], ["suspended", null]);

    const other = await Sandbox.create(template, { lifecycle: { onTimeout: "pause", autoResume: true } });
    equal(await other.files.read("/mark"), "new\n");
    const find = async (options) =>
      (await everyPage(Sandbox.list(options))).map((page) => page.map((item) => item.sandboxId));
    deepEqual(await find({ limit: 1 }), [[other.sandboxId], [id]]);
    deepEqual(await find({ query: { metadata } }), [[id]]);
    deepEqual(await find({ query: { metadata: { job: "else" } } }), [[]]);
    deepEqual(await find({ query: { state: ["running"] } }), [[other.sandboxId]]);

    await sandbox.connect({ timeoutMs: 900000 });
    ok((await sandbox.isRunning()) && (await secondsLeft(sandbox)) > 600);
    const resumed = await sandbox.commands.connect(cat.pid);
    await sandbox.commands.sendStdin(cat.pid, "still here");
    await until(() => resumed.stdout == "still here");

    await other.setTimeout(1000);
    await sandbox.setTimeout(1000);
    await failsWith(resumed.wait(), e2b.TimeoutError, /timeout has passed/);
    await until(async () => (await other.getInfo()).state == "paused");
    equal(await sh(other, "cat /mark"), "new\n");
    deepEqual([await other.kill(), await other.kill(), await other.isRunning()], [true, false, false]);
    await failsWith(other.files.read("/mark"), e2b.TimeoutError, /killed/);
    await failsWith(other.files.exists("/mark"), e2b.TimeoutError, /killed/);
    await failsWith(Sandbox.connect(id), e2b.SandboxNotFoundError);
    await failsWith(Sandbox.getInfo(id), e2b.SandboxNotFoundError);
    ok(!names().includes(id));
  },

  async snapshots(template) {
    const sandbox = await Sandbox.create(template, { metadata: { of: "first" } });
    const { pid } = await sandbox.commands.run("echo kept >/dev/shm/a; exec sleep 999", {
      background: true,
      timeoutMs: 0,
    });
    await until(() => sandbox.files.exists("/dev/shm/a"));
    const goesOn = async (copy) => {
      equal(await sh(copy, "cat /dev/shm/a; hostname"), `kept\n${copy.sandboxId}\n`);
      equal(await copy.commands.kill(pid), true);
      await copy.kill();
    };
    const forks = await sandbox.fork({ count: 2 });
    deepEqual((await forks[0].getInfo()).metadata, { of: "first" });
    for (const fork of forks) await goesOn(fork);

    const snapshot = await sandbox.createSnapshot({ name: "ready" });
    deepEqual(await everyPage(sandbox.listSnapshots()), [[snapshot]]);
    await sandbox.kill();
    deepEqual(await everyPage(Sandbox.list()), [[]]);
    await failsWith(Sandbox.connect(snapshot.snapshotId), e2b.SandboxNotFoundError);
    await goesOn(await Sandbox.create("ready"));
    equal(await Sandbox.deleteSnapshot(snapshot.snapshotId), true);
    equal(await Sandbox.deleteSnapshot(snapshot.snapshotId), false);
  },

  async network(template) {
    const reach = async (options) => {
      const sandbox = await Sandbox.create(template, options);
      const rules = rulesOf(sandbox);
      const attempt = sandbox.commands.run("wget -qO- http://closed.example.test");
      await failsWith(attempt, e2b.CommandExitError, /closed\.example\.test:80.*egress allow/s);
      await sandbox.kill();
      return rules;
    };
    deepEqual(await reach({ allowInternetAccess: true }), ["a.example.test", "key.example.test"]);
    const only = { allowOut: ["b.example.test"], denyOut: [e2b.ALL_TRAFFIC] };
    deepEqual(await reach({ network: only }), ["b.example.test"]);
    deepEqual(await reach({ network: { allowOut: [] } }), []);
  },

  async refusals(template) {
    const before = names();
    const workspace = await Sandbox.connect(template);
    await failsWith(workspace.kill(), e2b.SandboxError, /workspace delete/);
    await failsWith(workspace.setTimeout(1000), e2b.SandboxError, /workspace delete/);
    equal(ask("status", template).expires, null);
    match(workspace.getHost(80), /\.invalid$/);
    for (const unsupported of [
      () => workspace.getMetrics(),
      () => workspace.updateNetwork({}),
      () => workspace.files.write("/a", "", { metadata: { a: "b" } }),
      () => Sandbox.deleteSnapshot(template),
      () => Sandbox.create(template, { mcp: { github: {} } }),
      () => Sandbox.create(template, { volumeMounts: { "/data": "volume" } }),
      () => Sandbox.create(template, { network: { denyOut: ["a.example.test"] } }),
      () => Sandbox.create(template, { network: { maskRequestHost: "a.example.test" } }),
      () => e2b.Volume.list(),
    ])
      await failsWith(unsupported(), Error, /not supported/);
    const signed = await fetch(await workspace.downloadUrl("/mark"));
    deepEqual([signed.status, (await signed.json()).message], [501, "signed URLs are not supported"]);
    await failsWith(Sandbox.create("absent"), e2b.SandboxError, /404: there is no template "absent"/);
    await failsWith(Sandbox.create(`${template}@absent`), e2b.SandboxError, /absent/);
    await failsWith(Sandbox.create({ apiKey: `e2b_${"0".repeat(64)}` }), e2b.AuthenticationError);
    deepEqual(names(), before);
  },

  async base() {
    const sandbox = await Sandbox.create();
    await sandbox.files.write("hello.sh", "echo $BASH_VERSINFO $PWD");
    match(await sh(sandbox, "bash /home/user/hello.sh"), /^\d \/home\/user\n$/);
    deepEqual(rulesOf(sandbox), ["usual.example.test"]);
    const offline = await Sandbox.create({ allowInternetAccess: false });
    deepEqual(rulesOf(offline), []);
    await Promise.all([sandbox.kill(), offline.kill()]);
  },

  // What every version can do.
  async basics(template) {
    const { sandboxId } = await Sandbox.create(template);
    const sandbox = await Sandbox.connect(sandboxId);
    await sandbox.files.write("note", "text");
    equal(await sh(sandbox, "cat note"), "text");
    ok((await sandbox.files.list(".")).some((entry) => entry.name == "note"));
    await failsWith(sandbox.files.read("absent"), e2b.NotFoundError);
    await sandbox.kill();
    await rejects(sandbox.commands.run("true"), { name: /^Sandbox(NotFound|NotRunning)Error$/ });
  },
};

stories[story](...words).then(
  () => process.stdout.write("passed\n", () => process.exit(0)),
  (error) => (console.error(error), process.exit(1)),
);
