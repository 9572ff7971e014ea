import { Refusal, read, token } from "./api.js";
import { byId } from "./dom.js";
import * as panels from "./panels.js";
import { chatWith } from "./playground.js";

const USAGE_MINUTES = 5;

let chosenEndpoint = null;
/** By the function that has met it. */
const troubles = new Map();

function showSignIn(refusal) {
  token.forget();
  chatWith(null);
  troubles.clear();
  byId("refusal").textContent = refusal;
  byId("cluster").textContent = "";
  showWhatFits();
}

function showWhatFits() {
  const isSignedIn = token.get() !== null;
  document.querySelector("main").hidden = !isSignedIn;
  byId("sign-out").hidden = !isSignedIn;
  byId("sign-in").hidden = isSignedIn;
  byId("trouble").textContent = [...new Set(troubles.values())].join(" ");
}

function chosenNode(nodes, usual) {
  const picker = byId("tree-node");
  const names = nodes.map((node) => node.name);
  if (names.join() !== [...picker.options].map((option) => option.value).join()) {
    const kept = names.includes(picker.value) ? picker.value : usual;
    picker.replaceChildren(...names.map((name) => new Option(name, name, false, name === kept)));
  }
  return picker.value;
}

async function refreshNodes() {
  const [cluster, nodes, replicas, tree, events] = await Promise.all(
    ["cluster", "nodes", "replicas", "tree", "events"].map(read),
  );
  const leader = cluster.leader === null ? "without a leader" : `led by ${cluster.leader}`;
  byId("cluster").textContent = `${cluster.name}, ${leader}, as node ${cluster.node} sees it`;
  panels.drawNodes(nodes);
  panels.drawReplicas(replicas);
  panels.drawEvents(events);
  const node = chosenNode(nodes, cluster.node);
  panels.drawTree(tree.filter((actor) => actor.node === node));
}

async function refreshEndpoints() {
  const [endpoints, capacity] = await Promise.all(["endpoints", "capacity"].map(read));
  if (!endpoints.some((each) => each.name === chosenEndpoint)) {
    chosenEndpoint = endpoints[0]?.name ?? null;
  }
  const name = chosenEndpoint;
  chatWith(name);
  panels.drawEndpoints(endpoints, name);
  panels.drawCapacity(capacity);
  const samples = name === null ? [] : await read(`endpoints/${encodeURIComponent(name)}/history`);
  if (name === chosenEndpoint) {
    panels.drawCharts(samples);
  }
}

async function refreshTenants() {
  const [tenants, usage] = await Promise.all(
    ["tenants", `usage?since=${USAGE_MINUTES}m`].map(read),
  );
  // The ledger counts from the start of a whole minute.
  panels.drawTenants(tenants, usage, USAGE_MINUTES + new Date().getSeconds() / 60);
}

async function attempt(refresh) {
  if (token.get() === null || document.hidden) {
    return;
  }
  try {
    await refresh();
    troubles.delete(refresh);
  } catch (error) {
    if (error.status === 401) {
      showSignIn(token.get() === null ? byId("refusal").textContent : "That token is not valid.");
      return;
    }
    const silence = "This node does not answer, so what you see is out of date.";
    troubles.set(refresh, error instanceof Refusal ? error.message : silence);
  }
  showWhatFits();
}

async function repeat(refresh, pauseMs) {
  await attempt(refresh);
  setTimeout(repeat, pauseMs, refresh, pauseMs);
}

function refreshAll() {
  for (const refresh of [refreshNodes, refreshEndpoints, refreshTenants]) {
    attempt(refresh);
  }
}

byId("sign-in").addEventListener("submit", (submission) => {
  submission.preventDefault();
  const given = byId("token").value.trim();
  byId("token").value = "";
  if (/^[!-~]+$/.test(given)) {
    token.set(given);
    refreshAll();
  } else {
    showSignIn("A token is ASCII, without spaces.");
  }
});
byId("sign-out").addEventListener("click", () => {
  token.forget();
  location.reload();
});
byId("endpoints").addEventListener("click", (click) => {
  if (click.target.matches("button")) {
    chosenEndpoint = click.target.value;
    attempt(refreshEndpoints);
  }
});
byId("tree-node").addEventListener("change", () => attempt(refreshNodes));
document.addEventListener("visibilitychange", refreshAll);

showWhatFits();
repeat(refreshNodes, 2000);
repeat(refreshEndpoints, 2000);
// This one asks every ingress.
repeat(refreshTenants, 10000);
