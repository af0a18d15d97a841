// Review the working directory through muscle's socket, and print one line for each finding.
import { execFileSync } from "node:child_process";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";

const daemon = JSON.parse(execFileSync("muscle", ["daemon", "start", "--json"]));
const socket = createConnection(daemon.socket);
const answers = createInterface({ input: socket })[Symbol.asyncIterator]();
let id = 0;

// Requests on one connection are answered in order, one to a line.
async function call(method, params) {
  const caller = { cwd: process.cwd(), env: process.env };
  socket.write(JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params: { ...params, caller } }) + "\n");
  const { result, error } = JSON.parse((await answers.next()).value);
  if (error) throw new Error(`${error.data?.code ?? error.code}: ${error.message}`);
  return result;
}

const report = await call("review", { fail_on: "high" });
for (const { file, line, severity, title } of report.issues) {
  console.log(`${file}:${line} ${severity} ${title}`);
}
console.log(`The review is ${report.status}.`);
process.exitCode = report.exit_code;
socket.end();
