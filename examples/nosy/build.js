// Runs the probes that checks.json lists, as [{"name", "probe", "args"}]. With no such file it does nothing.
import fs from "node:fs";
import { probes } from "./probes.js";

const checks = fs.existsSync("checks.json") ? JSON.parse(fs.readFileSync("checks.json", "utf8")) : [];
for (const { name, probe, args } of checks) {
  const found = await probes[probe](args);
  console.log(`${name}: ${found.length ? `found ${found.join(", ")}` : "nothing"}`);
}
