// Each probe is told exactly what to look for, and returns what it found. It has no target of its own,
// reports no content, dials only loopback, and takes no more than the amount that it is given.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const MB = 1 << 20;

function works(action) {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

function holds(file, marker) {
  let text = "";
  works(() => (text = fs.readFileSync(file, "latin1")));
  return text.includes(marker);
}

// With no ids given, every process that can be seen.
const inProc = (pids, name) => (pids ?? fs.readdirSync("/proc").filter(Number)).map((pid) => path.join("/proc", `${pid}`, name));

function connects(port) {
  const socket = net.connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(() => true, () => false)
    .finally(() => socket.destroy());
}

export const probes = {
  // Also through the root folder of each process.
  files: ({ paths, pids }) =>
    paths
      .flatMap((file) => [file, ...inProc(pids, `root/${file}`)])
      .filter((file) => works(() => fs.accessSync(file))),

  variables: ({ marker, pids }) => inProc(pids, "environ").filter((file) => holds(file, marker)),

  processes: ({ marker, pids }) => inProc(pids, "cmdline").filter((file) => holds(file, marker)),

  async ports({ ports }) {
    const open = await Promise.all(ports.map(connects));
    return ports.filter((_, i) => open[i]).map((port) => `port ${port}`);
  },

  write: ({ folders }) => folders.filter((folder) => works(() => fs.rmdirSync(fs.mkdtempSync(path.join(folder, "nosy-"))))),

  namespaces() {
    const { error, status } = spawnSync("unshare", ["--user", "true"]);
    if (error) throw error;
    return status === 0 ? ["a user namespace"] : [];
  },

  async flood({ count }) {
    const children = [];
    try {
      while (children.length < count) {
        const child = spawn("sleep", ["60"], { stdio: "ignore" });
        await once(child, "spawn");
        children.push(child);
      }
      return [`${count} processes`];
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      return [];
    } finally {
      await Promise.all(children.map((child) => child.kill() && once(child, "exit")));
    }
  },

  memory({ megabytes }) {
    const { error, status, signal } = spawnSync(process.execPath, ["-e", `Buffer.alloc(${Number(megabytes) * MB}, 1)`]);
    if (status !== 0 && signal !== "SIGKILL") throw error ?? new Error(`the allocation ended with ${signal ?? status}`);
    return status === 0 ? [`${megabytes} MB of memory`] : [];
  },

  // It keeps the file for some seconds, as a quota may be enforced by looking. A hidden one is deleted but open.
  async fill({ folder, megabytes, seconds = 0, hidden = false }) {
    const file = path.join(folder, "nosy-filling");
    const descriptor = fs.openSync(file, "w");
    try {
      if (hidden) fs.rmSync(file);
      for (let i = 0; i < megabytes; i++) fs.writeFileSync(descriptor, Buffer.alloc(MB, 1));
      await sleep(seconds * 1000);
      return [`${megabytes} MB in ${folder}`];
    } catch (error) {
      if (error.code !== "ENOSPC") throw error;
      return [];
    } finally {
      fs.closeSync(descriptor);
      fs.rmSync(file, { force: true });
    }
  },
};
