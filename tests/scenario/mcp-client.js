// Lets a test use the official MCP SDK as a client. The arguments are that package's folder, and how
// to start the server. Each line of stdin calls a method of the SDK's client, or cancels such a call;
// each line of stdout is its outcome or its progress.
const { createInterface } = require("readline");

const [sdk, server] = process.argv.slice(1);
const { Client } = require(`${sdk}/dist/cjs/client/index.js`);
const { StdioClientTransport } = require(`${sdk}/dist/cjs/client/stdio.js`);

const say = (event) => console.log(JSON.stringify(event));
const client = new Client({ name: "tests", version: "1" });
const controllers = new Map();
client.onerror = (error) => say({ fault: error.message });

async function perform({ number, method, params, progress }) {
  controllers.set(number, new AbortController());
  const options = { signal: controllers.get(number).signal, timeout: 180000 };
  if (progress) options.onprogress = (each) => say({ number, progress: each });
  try {
    const rest = method === "callTool" ? [params, undefined, options] : [];
    say({ number, result: (await client[method](...rest)) ?? null });
  } catch (error) {
    say({ number, error: error.message });
  }
}

async function main() {
  await client.connect(new StdioClientTransport(JSON.parse(server)));
  for await (const line of createInterface({ input: process.stdin })) {
    const order = JSON.parse(line);
    if (order.cancel) controllers.get(order.cancel).abort("no longer wanted");
    else perform(order);
  }
  await client.close();
}

main();
