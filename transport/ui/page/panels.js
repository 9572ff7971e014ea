// Each function draws one part of the page from replies of the admin API.

import { chart } from "./chart.js";
import { element, meter, note, show, state, table } from "./dom.js";
import { amount, duration, gibibytes, moment, percent } from "./format.js";

const number = (title, key) => [title, (row) => row[key], "number"];
const STATE = ["State", (row) => state(row.state)];

function rolloutOf({ rollout }) {
  return rollout && `${rollout.is_rollback ? "back, " : ""}${rollout.percent}%`;
}

export function drawEndpoints(endpoints, chosen) {
  const range = ({ min, max }) => (min === max ? min : `${min} to ${max}`);
  const columns = [
    ["Name", (row) => Object.assign(element("button", "link", row.name), { value: row.name })],
    STATE,
    ["Model", (row) => row.model, "prose"],
    number("Ready", "ready"),
    ["Range", (row) => range(row.replicas), "number"],
    number("Running", "running"),
    number("Waiting", "waiting"),
    number("Revision", "revision"),
    ["Rollout", rolloutOf, "number"],
  ];
  const empty = "There are none yet. The shell's deploy makes one.";
  show("endpoints", table(endpoints, columns, { empty, isChosen: (row) => row.name === chosen }));
}

export function drawCharts(samples) {
  const requests = [
    ["refused_per_second", "refused", "bad"],
    ["requests_per_second", "all", "accent"],
  ];
  const latency = [
    ["first_token_p95", "p95", "warn"],
    ["first_token_p50", "median", "accent"],
  ];
  const load = [
    ["waiting", "waiting", "warn"],
    ["running", "running", "accent"],
  ];
  show("requests-chart", chart(samples, requests, amount, 1));
  show("latency-chart", chart(samples, latency, duration, 0.002));
  show("load-chart", chart(samples, load, amount, 2));
  show("replicas-chart", chart(samples, [["ready", "ready", "good"]], amount, 2));
}

export function drawNodes(nodes) {
  const roleOf = (row) => (row.leader && "leader") || (row.controller && "controller") || null;
  const columns = [
    ["Name", (row) => row.name],
    STATE,
    ["Role", roleOf],
    ["Rack", (row) => row.rack, "prose"],
    number("Cores", "cpus"),
    ["Memory", (row) => row.memory_bytes && gibibytes(row.memory_bytes), "number"],
    number("GPUs", "gpus"),
    number("Replicas", "replicas"),
  ];
  show("nodes", table(nodes, columns, { empty: "There are none." }));
}

export function drawReplicas(replicas) {
  const columns = [
    ["Id", (row) => row.id],
    STATE,
    ["Node", (row) => row.node || null],
    ["Role", (row) => row.role],
    number("Running", "running"),
    number("Waiting", "waiting"),
    number("Restarts", "restarts"),
    ["KV held", (row) => (row.kv_blocks ? meter(row.kv_blocks_held, row.kv_blocks) : null)],
  ];
  show("replicas", table(replicas, columns, { empty: "There are none." }));
}

export function drawCapacity(capacity) {
  const units = (title, key) => [title, (row) => amount(row[key]), "number"];
  const columns = [
    ["Endpoint", (row) => row.endpoint, "prose"],
    units("Has", "have"),
    units("Sold", "sold"),
    units("Used", "used"),
    ["Use", (row) => meter(row.used, row.have)],
  ];
  show("capacity", table(capacity, columns, { empty: "There are no endpoints." }));
}

/** `usage` has a row for each tenant and endpoint, over the last `minutes`. */
export function drawTenants(tenants, usage, minutes) {
  const rows = tenants.flatMap(({ name, provisioned }) => {
    const sold = new Map(Object.entries(provisioned ?? {}));
    const own = usage.rows.filter((row) => row.tenant === name && row.endpoint !== null);
    const used = new Map(own.map((row) => [row.endpoint, row]));
    const endpoints = [...new Set([...sold.keys(), ...used.keys()])];
    return (endpoints.length > 0 ? endpoints : [null]).map((endpoint) => ({
      ...used.get(endpoint),
      tenant: name,
      endpoint,
      sold: sold.get(endpoint),
      rate: (used.get(endpoint)?.model_units ?? 0) / minutes,
    }));
  });
  const columns = [
    ["Tenant", (row) => row.tenant, "prose"],
    ["Endpoint", (row) => row.endpoint, "prose"],
    number("Provisioned", "sold"),
    ["Used", (row) => amount(row.rate), "number"],
    ["Of its share", (row) => row.sold && meter(row.rate, row.sold)],
    number("Limited", "limited"),
    ["Available", (row) => row.availability && percent(row.availability), "number"],
  ];
  show("tenants", table(rows, columns, { empty: "There are none." }));
}

export function drawEvents(events) {
  const toneOf = ({ kind }) => (/fail|lost|down|crash|refused|unavailable/.test(kind) ? "bad" : "");
  const columns = [
    ["Time", (row) => moment(row.unix_ms), "faint"],
    ["Kind", (row) => element("span", toneOf(row), row.kind)],
    ["What and why", (row) => row.message + (row.by ? ` (by ${row.by})` : ""), "prose"],
  ];
  show("events", table(events.toReversed(), columns, { empty: "There are none yet." }));
}

/** `actors` are those of one node, parents first. */
export function drawTree(actors) {
  const root = element("ul", "");
  const lists = new Map();
  for (const actor of actors) {
    const cut = actor.path.lastIndexOf("/");
    const children = element("ul", "");
    lists.set(actor.path, children);
    const item = element(
      "li",
      "",
      element("span", actor.state === "running" ? "state good" : "state bad"),
      actor.path.slice(cut + 1),
      actor.strategy && element("small", "", ` ${actor.strategy}`),
      actor.restarts > 0 ? element("span", "warn", ` restarted ${actor.restarts}×`) : null,
      actor.last_error && element("p", "bad", actor.last_error),
      children,
    );
    (lists.get(actor.path.slice(0, Math.max(cut, 0))) ?? root).append(item);
  }
  show("tree", actors.length > 0 ? root : note("That node is down."));
}
