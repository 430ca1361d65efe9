// The least that a stored command can cost in Node: TLS twice, a journal and a store that are plain files, and no protocol.
// Each byte from the client runs the command once, and a zero byte follows its output.
//   studio <file> <cert> <key> <port>
//   agent <file> <port> <command...>
import { fdatasyncSync, openSync, readFileSync, writeSync, writevSync } from "node:fs";
import { Writable } from "node:stream";
import { connect, createServer } from "node:tls";
import { execa } from "execa";

const [role, path, ...words] = process.argv.slice(2);
const file = openSync(path, "w");

/** Passes on what is on the disk. What came during one turn of the event loop shares a sync. */
function storedFor(socket) {
  return new Writable({
    highWaterMark: 4 * 1024 * 1024,
    writev(items, done) {
      const chunks = items.map(({ chunk }) => chunk);
      writevSync(file, chunks);
      fdatasyncSync(file);
      socket.write(Buffer.concat(chunks));
      setImmediate(done);
    },
  });
}

function studio([cert, key, port]) {
  const options = {
    cert: readFileSync(cert),
    key: readFileSync(key),
    ciphers: "TLS_AES_128_GCM_SHA256",
    noDelay: true,
  };
  let agent;
  createServer(options, (socket) => {
    if (agent) {
      socket.pipe(storedFor(agent));
      agent.pipe(storedFor(socket));
    }
    agent ??= socket;
    console.log("Connected.");
  }).listen(+port, "127.0.0.1", () => console.log("The studio listens."));
}

function agent([port, program, ...args]) {
  const ca = readFileSync(process.env.KOKSMAT_CA_FILE);
  const socket = connect({ host: "127.0.0.1", port: +port, ca }).setNoDelay();
  async function run() {
    const child = execa(program, args, { buffer: false, stdin: "ignore", stderr: "ignore" });
    child.stdout.on("data", (chunk) => writeSync(file, chunk)).pipe(socket, { end: false });
    await child;
    socket.write("\0");
  }
  socket.setMaxListeners(0).on("data", (requests) => {
    writeSync(file, requests);
    fdatasyncSync(file);
    for (const _ of requests) run();
  });
}

(role === "studio" ? studio : agent)(words);
