// The least that a copy through a studio can cost in Node: TLS twice, SHA-256 at both ends, and no protocol.
//   studio <cert> <key> <agent's port> <client's port>
//   agent|client <port> send|receive|receive-and-sync <file> <size>
// And the least for a pipe, with no hash and no terminal:
//   agent <port> run <command>;  client <port> stdio
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream, readFileSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { connect, createServer } from "node:tls";

const highWaterMark = 1024 * 1024;
const [role, ...words] = process.argv.slice(2);

function relay([cert, key, agentPort, clientPort]) {
  const options = { cert: readFileSync(cert), key: readFileSync(key), ciphers: "TLS_AES_128_GCM_SHA256" };
  const listen = (port, take) => createServer({ ...options, allowHalfOpen: true }, take).listen(+port, "127.0.0.1");
  let agent;
  listen(agentPort, (socket) => {
    agent = socket;
    console.log("The agent waits.");
  });
  listen(clientPort, (client) => {
    // The first byte tells both ends to begin.
    for (const socket of [client, agent]) socket.write("!");
    for (const socket of [client, agent]) socket.setNoDelay().on("error", () => {});
    client.pipe(agent).pipe(client);
  }).on("listening", () => console.log("The studio listens."));
}

async function send(socket, file) {
  const hash = createHash("sha256");
  for await (const piece of createReadStream(file, { highWaterMark })) {
    hash.update(piece);
    if (!socket.write(piece)) await once(socket, "drain");
  }
  await once(socket.end(hash.digest()).resume(), "end");
}

async function receive(socket, file, size, flush) {
  const hash = createHash("sha256");
  let [left, digest] = [size, Buffer.alloc(0)];
  async function* content() {
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      const piece = chunk.subarray(0, left);
      left -= piece.length;
      hash.update(piece);
      if (left === 0) digest = Buffer.concat([digest, chunk.subarray(piece.length)]);
      yield piece;
    }
  }
  await pipeline(content, createWriteStream(file, { highWaterMark, flush }));
  if (!digest.equals(hash.digest())) throw new Error("The file arrived damaged.");
  await once(socket.end(), "finish");
}

async function join(socket, input, output) {
  input.pipe(socket.setNoDelay());
  await pipeline(socket, output);
}

async function copy([port, job, file, size]) {
  const ca = readFileSync(process.env.KOKSMAT_CA_FILE);
  const socket = connect({ host: "127.0.0.1", port: +port, ca, allowHalfOpen: true });
  while (!socket.read(1)) await once(socket, "readable");
  if (job === "stdio") return join(socket, process.stdin, process.stdout);
  if (job === "run") {
    const { stdin, stdout } = spawn("sh", ["-c", file], { stdio: ["pipe", "pipe", "inherit"] });
    return join(socket, stdout, stdin).catch(() => {});
  }
  await (job === "send" ? send(socket, file) : receive(socket, file, +size, job === "receive-and-sync"));
}

if (role === "studio") relay(words);
else if (role === "client") await copy(words);
else for (;;) await copy(words);
