// Uses a workspace through the npm package ssh2, and prints what it saw as JSON.
// The arguments are that package's folder, and where to log in.
const { randomBytes } = require("crypto");
const { once } = require("events");
const { readFileSync } = require("fs");
const { text } = require("stream/consumers");
const { promisify } = require("util");

const client = new (require(process.argv[2]).Client)();
const settings = JSON.parse(process.argv[3]);
const call = (object, method, ...rest) => promisify(object[method]).call(object, ...rest);

async function exec(command, options, act) {
  const stream = await call(client, "exec", command, options);
  const seen = { out: "", err: "" };
  stream.on("data", (data) => (seen.out += data));
  stream.stderr.on("data", (data) => (seen.err += data));
  await act(stream);
  [seen.status] = await once(stream, "close");
  return seen;
}

async function afterFirstOutput(stream, act) {
  await once(stream, "data");
  act();
}

async function useCommands() {
  const waiting = "trap 'echo caught; exit 7' USR1; echo ready; sleep 907 & wait";
  const resizing = "stty size; until stty size | grep ^50; do :; done; exit 8";
  return {
    command: await exec("echo $(cat) $ONE; echo err >&2; exit 3", { env: { ONE: "set" } }, (stream) =>
      stream.end("in"),
    ),
    signal: await exec(waiting, {}, (stream) => afterFirstOutput(stream, () => stream.signal("USR1"))),
    terminal: await exec(resizing, { pty: { rows: 30, cols: 100 } }, (stream) =>
      afterFirstOutput(stream, () => stream.setWindow(50, 150, 0, 0)),
    ),
  };
}

async function useSftp() {
  const sftp = await call(client, "sftp");
  const data = randomBytes(300000);
  await call(sftp, "writeFile", "/dev/shm/ssh2", data);
  const isSame = data.equals(await call(sftp, "readFile", "/dev/shm/ssh2"));
  const { size } = await call(sftp, "stat", "/dev/shm/ssh2");
  await call(sftp, "unlink", "/dev/shm/ssh2");
  return { sftp: { isSame, size } };
}

// A connection goes into the workspace, to a port that leads back out.
async function useForwarding() {
  client.on("tcp connection", (info, accept) => {
    const stream = accept();
    stream.once("data", (data) => stream.end(`${data} and back`));
  });
  const port = await call(client, "forwardIn", "localhost", 0);
  const dial = () => call(client, "forwardOut", "127.0.0.1", 1, "localhost", port);
  const stream = await dial();
  stream.write("there");
  const forwarded = await text(stream);
  await call(client, "unforwardIn", "localhost", port);
  await exec("true", {}, () => {});
  return { forwarded, afterCancel: await dial().then(() => "open", () => "refused") };
}

async function main() {
  let hostKey;
  const hostVerifier = (key) => Boolean((hostKey = key.toString("base64")));
  client.connect({ ...settings, privateKey: readFileSync(settings.key), hostVerifier });
  await once(client, "ready");
  const seen = { ...(await useCommands()), ...(await useSftp()), ...(await useForwarding()) };
  console.log(JSON.stringify({ hostKey, ...seen }));
  client.end();
}

main();
